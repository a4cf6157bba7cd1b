"""The docs against the results and files that they refer to."""

import re
import runpy

import pytest

from .helpers import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def test_tables_are_those_of_the_committed_results():
    publish = runpy.run_path(str(ROOT / "benchmarks/publish.py"))
    text = "".join(page.read_text(encoding="utf-8") for page in publish["PAGES"])
    assert all(f"<!-- {name} -->" in text for name in publish["TABLES"])
    assert publish["with_tables"](text) == text, "run benchmarks/publish.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings]
            assert anchor in slugs, link
