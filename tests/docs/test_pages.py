import re
import tomllib

import pytest

from evaluator.metrics.summary import METRICS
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


def test_each_metric_is_defined_under_the_name_that_reports_use():
    page = (CHECKOUT / "docs/metrics.md").read_text()
    table = page.split("## The metrics")[1].split("\n## ")[0]
    names = {key: name for name, key in re.findall(r"^\| (.+?) \| `(\w+)` \|", table, re.MULTILINE)}
    assert names == {key: metric.title for key, metric in METRICS.items()}


def test_the_architecture_lists_the_packages_as_the_import_rules_do():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    table = (CHECKOUT / "docs/architecture.md").read_text().split("\n## ")[0]
    listed = [re.findall(r"\w+", row) for row in re.findall(r"^\| (`.+?) \|", table, re.MULTILINE)]
    assert listed == [layer.replace("evaluator.", "").split(" | ") for layer in reversed(layers)]


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"[\w/]+\.py\b", (CHECKOUT / "docs/architecture.md").read_text())
    assert paths
    for path in paths:
        assert (CHECKOUT / "evaluator" / path).exists() or (CHECKOUT / path).exists(), path
