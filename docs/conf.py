"""Sphinx configuration. Build the site with `sphinx-build -W --keep-going docs build/docs`."""

import sys
from pathlib import Path

import labelrank

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "labelrank"
release = labelrank.__version__

# The build must work offline, so there is no intersphinx and no asset from a CDN.
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "matplotlib.sphinxext.plot_directive",
    "myst_parser",
    "numpydoc",
    "sphinx_click",
    # These three are in _extensions/.
    "api_reference",
    "plot_blocks",
    "source_links",
]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]

default_role = "literal"
myst_heading_anchors = 4
# Otherwise "--option" in a docstring or a help text would be rendered with an en dash.
smartquotes = False

# The Parameters sections of the docstrings give the types.
autodoc_typehints = "none"
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
python_maximum_signature_line_length = 80
toc_object_entries_show_parents = "hide"

plot_include_source = True
plot_formats = [("png", 100)]
plot_html_show_formats = False
plot_html_show_source_link = False
plot_rcparams = {"figure.constrained_layout.use": True}
plot_apply_rcparams = True

html_theme = "furo"
html_title = f"labelrank {release}"
html_static_path = ["_static"]
html_css_files = ["custom.css"]
html_copy_source = False
html_show_copyright = False
