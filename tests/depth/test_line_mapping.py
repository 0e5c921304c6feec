import pytest

from evaluator.depth.line_mapping import line_in_fix

ORIGINAL = "open()\ntotal = add(a)\nlog()\nclose()\n"


@pytest.mark.parametrize(
    ("fixed", "line", "expected"),
    [
        ("check()\nopen()\ntotal = add(a)\nlog()\nclose()\n", 2, 3),
        ("with lock:\n    open()\n    total = add(a)\nlog()\nclose()\n", 2, 3),
        ("open()\nb = 0\ntotal = add(a, b)\nlog()\nclose()\n", 2, 3),
        ("total = add(a)\nlog()\nclose()\nopen()\n", 1, 4),
        ("open()\ntotal = add(a)\nclose()\n", 3, None),
    ],
    ids=["shifted", "indented", "rewritten", "moved", "deleted"],
)
def test_a_line_is_followed_into_the_fix(fixed, line, expected):
    assert line_in_fix(ORIGINAL, fixed, line) == expected
