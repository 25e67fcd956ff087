"""Sphinx extension that runs the Markdown code blocks marked `python plot` and shows their figures.

A git host ignores everything after the language name and shows such a block as ordinary Python.
The rest of the opening line, after `python plot`, is the figure's alternative text. The plot blocks
of one page share a namespace, and do not see the variables of its other blocks.
"""

import re
import textwrap
from itertools import count

from sphinx.application import Sphinx

PLOT_BLOCK = re.compile(r"^```python plot (?P<alt>[^\n]+)\n(?P<code>.*?)^```$", re.M | re.S)


def convert_plot_blocks(app: Sphinx, docname: str, source: list[str]) -> None:
    """Replace each plot block in `source[0]` with matplotlib's plot directive."""
    block_indices = count()

    def format_directive(block: re.Match[str]) -> str:
        index = next(block_indices)
        options = [
            f":context: {'close-figs' if index else 'reset'}",
            # MyST parses each directive separately, so the default file name would not be unique.
            f":filename-prefix: {docname}-{index}",
            f":alt: {block['alt']}",
        ]
        body = "\n".join([*options, "", block["code"]])
        return f"```{{eval-rst}}\n.. plot::\n{textwrap.indent(body, '   ')}```"

    source[0] = PLOT_BLOCK.sub(format_directive, source[0])


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", convert_plot_blocks)
    return {"parallel_read_safe": True}
