"""Every Python and shell example in the docs runs, page by page, with long commands cut short."""

import re
from pathlib import Path

import pytest
from doc_pages import blocks, run_page

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("seeds/*.md"))]


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python") or blocks(p, "bash")], ids=lambda p: p.stem)
@pytest.mark.posix
def test_the_examples_run(page, tmp_path):
    run_page(page, ROOT, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.stem}")
def test_links_lead_somewhere(page):
    links = re.findall(r'(?:\]\((?!https?:)|src=")([^)#"]*)#?([^)"]*)', page.read_text("utf-8"))
    targets = [(page.parent / file if file else page, anchor) for file, anchor in links]
    assert [(file, at) for file, at in targets if not file.exists() or (at and at not in anchors(file))] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []
