"""Sphinx's settings for `make docs`. The site is the repository's Markdown, and a reference made from docstrings."""

import re
from importlib import metadata

project, release = "duel-envs", metadata.version("duel-envs")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/**", "seeds/*.md"]
exclude_patterns = [".*", "build", "runs"]
html_theme, html_title, html_show_copyright, html_copy_source = "furo", project, False, False
myst_heading_anchors = 4
default_role = "literal"
autodoc_member_order, autodoc_typehints = "bysource", "none"
napoleon_use_ivar = True


def add_contents(app, page, source):
    """The sidebar has the pages in the order of the README's last section."""
    if page == root_doc:
        pages = dict.fromkeys(re.findall(r"\]\(([\w/-]+)\.md\)", source[0].rpartition("\n## ")[2]))
        for caption, entries in {"Manual": pages, "Reference": ["docs/site/python", "docs/site/commands"]}.items():
            source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *entries, "```", ""])


def setup(app):
    app.connect("source-read", add_contents)
