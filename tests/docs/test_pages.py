import re

import pytest

from tests.support.manual import CHECKOUT, PAGES
from tools.command_reference import command_reference


def _anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in _anchors(target), (path, anchor)


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text()
    assert not [page.name for page in (CHECKOUT / "docs").glob("*.md") if page.name not in readme]


def test_the_command_reference_is_current():
    assert (CHECKOUT / "docs/commands.md").read_text() == command_reference(), "run `make docs`"
