"""Sphinx's settings for the manual: `python3 scripts/dev.py docs`."""

import gymloom

project = "gymloom"
release = gymloom.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
smartquotes = False  # it would turn an option's two hyphens into a dash
default_role = "code"  # docstrings use Markdown's single backticks

autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"
add_module_names = False

html_theme = "furo"
html_title = "gymloom"
html_show_copyright = False
