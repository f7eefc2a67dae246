import re

import pytest
import yaml
from support import ROOT

PAGES = [
    *ROOT.glob("*.md"),
    *(page for name in ("docs", "data", "checkpoints") for page in (ROOT / name).rglob("*.md")),
]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_named_source_files_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    for path in re.findall(r"`((?:radi|benchmarks|scripts|tests)/[\w/]+\.\w+)", prose(page)):
        assert (ROOT / path).exists(), path


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_citation_file_names_both_papers():
    references = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["references"]
    assert len(references) == 2
    assert all(one[field] for one in references for field in ("type", "title", "authors"))
