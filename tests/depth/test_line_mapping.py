import pytest

from evaluator.depth.program import FixedLine, line_in_fix

ORIGINAL = "open()\ntotal = add(a)\nlog()\nclose()\n"


@pytest.mark.parametrize(
    ("fixed", "line", "expected"),
    [
        ("check()\nopen()\ntotal = add(a)\nlog()\nclose()\n", 2, 3),
        ("with lock:\n    open()\n    total = add(a)\nlog()\nclose()\n", 2, 3),
        ("open()\nb = 0\ntotal = add(a, b)\nlog()\nclose()\n", 2, 3),
        ("total = add(a)\nlog()\nclose()\nopen()\n", 1, 4),
    ],
    ids=["shifted", "indented", "rewritten", "moved"],
)
def test_a_line_is_followed_into_the_fix(fixed, line, expected):
    assert line_in_fix(ORIGINAL, fixed, line) == FixedLine(expected)


def test_a_deleted_line_is_the_gap_that_it_leaves_in_its_block():
    original = "def f():\n    a()\n    b()\n\nf()\n"
    assert line_in_fix(original, original.replace("    a()\n", ""), 2) == FixedLine(2, True)
    assert line_in_fix(original, original.replace("    b()\n", ""), 3) is None
