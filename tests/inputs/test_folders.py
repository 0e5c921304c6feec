from pathlib import Path

import pytest

from evaluator.inputs.folders import matching_paths

PATHS = ["a.js", "#b.md", "src/a.js", "src/tax/c.js", "pages/[id].js", "pages/i.js"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a.js", ["a.js", "src/a.js"]),
        ("./a.js", ["a.js"]),
        ("#b.md", ["#b.md"]),
        ("tax/", ["src/tax/c.js"]),
        ("src/*", ["src/a.js", "src/tax/c.js"]),
        ("src/**", ["src/a.js", "src/tax/c.js"]),
        ("pages/[id].js", ["pages/[id].js", "pages/i.js"]),
        (".", PATHS),
    ],
)
def test_what_a_pattern_names(pattern, expected):
    assert matching_paths(pattern, PATHS, Path("repo")) == expected
