"""Sphinx's settings for the manual: `python3 scripts/dev.py docs`."""

import inspect

import gymloom

project = "gymloom"
release = gymloom.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
smartquotes = False  # it would turn an option's two hyphens into a dash
default_role = "code"  # docstrings use Markdown's single backticks

autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,Env,FiniteMDPEnv,TabularAgent,VecEnv,VectorEnv,tuple",
}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"
add_module_names = False

html_theme = "furo"
html_title = "gymloom"
html_show_copyright = False


def is_another_librarys(app, what, name, member, skip, options):
    """Methods inherited from scikit-learn or PyTorch have manuals of their own."""
    return skip or (inspect.isfunction(member) and not member.__module__.startswith("gymloom"))


def setup(app):
    app.connect("autodoc-skip-member", is_another_librarys)
