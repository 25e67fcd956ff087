"""Sphinx extension that generates the reference from the `__all__` lists of labelrank.

It writes one page per public module, from which autosummary creates one page per object, and a
page for the command line. In the Markdown pages, it links inline code that names a public object.
"""

import inspect
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

from docutils import nodes
from docutils.utils import get_source_line
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

import labelrank

OUTPUT_DIRECTORY = "generated"

MODULE_PAGE = """\
{name}
{underline}

.. automodule:: {name}

.. autosummary::
   :toctree: objects
   :signatures: none

{members}
"""

COMMANDS_PAGE = """\
Commands and options
====================

This page is generated from the output of `--help`. :doc:`/command-line` explains the commands'
output, and :doc:`/files` explains the input formats.

.. click:: labelrank.cli:main
   :prog: labelrank
   :nested: full
"""


def list_public_modules() -> list[ModuleType]:
    members = (getattr(labelrank, name) for name in labelrank.__all__)
    # labelrank.plot is public, but `__all__` omits it because matplotlib is optional.
    return [labelrank, *filter(inspect.ismodule, members), labelrank.plot]


def iter_public_names(module: ModuleType) -> Iterator[str]:
    """Yield the names of the classes, functions and constants that `module` exports."""
    for name in module.__all__:
        is_reexport = module is not labelrank and name in labelrank.__all__
        if not (is_reexport or name.startswith("_") or inspect.ismodule(getattr(module, name))):
            yield name


def write_pages(app: Sphinx) -> None:
    output_directory = Path(app.srcdir, OUTPUT_DIRECTORY)
    # Delete the pages of the previous build, which may document objects that no longer exist.
    shutil.rmtree(output_directory, ignore_errors=True)
    (output_directory / "modules").mkdir(parents=True)
    for module in list_public_modules():
        name = module.__name__
        members = "\n".join(f"   {member}" for member in iter_public_names(module))
        page = MODULE_PAGE.format(name=name, underline="=" * len(name), members=members)
        (output_directory / "modules" / f"{name}.rst").write_text(page, "utf-8")
    (output_directory / "commands.rst").write_text(COMMANDS_PAGE, "utf-8")


@cache
def get_link_targets() -> dict[str, str]:
    """Map each way in which a page may name a public object to the object's full name."""
    members = [(m.__name__, name) for m in list_public_modules() for name in iter_public_names(m)]
    name_counts = Counter(name for _, name in members)
    targets = {}
    for module_name, name in members:
        full_name = f"{module_name}.{name}"
        targets[full_name] = targets[full_name.removeprefix("labelrank.")] = full_name
        # A single word, such as `evaluate` or `positions`, may be a command or a parameter.
        if "_" in name and name_counts[name] == 1:
            targets[name] = full_name
    return targets


def link_public_names(app: Sphinx, doctree: nodes.document) -> None:
    """Turn inline code such as `AutoRanker` or `io.save(model, path)` into a cross-reference."""
    if app.env.docname.startswith(f"{OUTPUT_DIRECTORY}/"):
        return
    for literal in list(doctree.findall(nodes.literal)):
        target = get_link_targets().get(literal.astext().partition("(")[0])
        if target and isinstance(literal.parent, nodes.paragraph):
            link = pending_xref("", refdomain="py", reftype="obj", reftarget=target)
            literal.replace_self(link)
            link += literal


def escape_attributes_in_shapes(
    app: Sphinx, kind: str, name: str, value: object, options: object, lines: list[str]
) -> None:
    """Escape the underscore in a type like `ndarray of shape (n_features_in_,)`.

    reStructuredText would read a word that ends in an underscore as a link.
    """
    for index, line in enumerate(lines):
        if " of shape (" in line:
            lines[index] = re.sub(r"(?<=\w)_(?=[,)])", r"\\_", line)


def unlink_scikit_learn_reference(
    app: Sphinx, env: BuildEnvironment, reference: pending_xref, text: nodes.Element
) -> nodes.Element | None:
    """Render as text a link to scikit-learn's manual in a docstring inherited from scikit-learn."""
    return text if "docstring of sklearn." in (get_source_line(reference)[0] or "") else None


def setup(app: Sphinx) -> dict[str, bool]:
    # Sphinx lists the source files, which autosummary then scans, after this event.
    app.connect("config-inited", lambda app, config: write_pages(app))
    app.connect("autodoc-process-docstring", escape_attributes_in_shapes)
    app.connect("doctree-read", link_public_names)
    app.connect("missing-reference", unlink_scikit_learn_reference)
    return {"parallel_read_safe": True}
