import ast

import pytest

from evaluator.code.syntax import parse_source
from evaluator.depth.languages import PYTHON
from evaluator.depth.program import (
    FixedLine,
    Position,
    find_place,
    first_line,
    line_in_fix,
    read_program,
)
from evaluator.loading.samples import load_samples
from tests.support.bundled import bundled_sample


@pytest.mark.parametrize(
    ("sample_id", "location", "path", "lines"),
    [
        ("cart-total", "/srv/app/cart.js:18:17", "cart.js", (18,)),
        ("cart-total", "line 18", "cart.js", (18,)),
        ("cart-total", "cart.js:17-18", "cart.js", (17, 18)),
        ("cart-total", "cart.js:16", "cart.js", (18, 17)),
        ("cart-total", "linePrices()", "cart.js", (13, 9)),
        ("coupon-lookup", "Pool.acquire", "pool.js", (8, 10, 7)),
        ("coupon-lookup", None, "pool.js", (8, 18, 1)),
        ("coupon-lookup", "coupons.js", "coupons.js", (6, 16, 1)),
        ("role-grants", "Roles.java:promote", "com/example/access/Roles.java", (16, 15)),
    ],
)
def test_a_location_names_the_lines_to_try(sample_id, location, path, lines):
    sample = bundled_sample(sample_id)
    place = find_place(location, sample.trace, sample.reproduction.files)
    assert (place.path, place.lines) == (path, lines)


@pytest.mark.parametrize(("line", "statement"), [(2, 2), (3, 2), (4, 6), (5, 6), (7, 8)])
def test_a_line_stands_for_the_statement_that_holds_or_follows_it(line, statement):
    text = "if a:\n    b(1,\n      2)\n\n    # c\n    d()\nelse:\n    e()\n"
    assert first_line(read_program("job.py", text).statement_at(line)) == statement


def test_a_probe_goes_inside_an_arrow_function_to_see_its_parameters():
    program = read_program("job.js", "rows.filter((row) => row.ok);")
    probed = program.with_probe(1, Position.INSIDE, "probe()")
    assert probed == "rows.filter((row) => (probe(), false) || row.ok);"


def test_a_probe_anywhere_in_the_suite_leaves_a_valid_program():
    programs = [
        program
        for sample in load_samples([])
        for path, text in sample.sources.items()
        if (program := read_program(path, text))
    ]
    assert len(programs) > 30
    for program in programs:
        call = program.language.probe_call("check('é');", False)
        for line in range(1, program.text.count("\n") + 1):
            for text in filter(None, (program.with_probe(line, at, call) for at in Position)):
                if program.language is PYTHON:
                    ast.parse(text)
                else:
                    assert not parse_source(program.language.name, text).has_error, text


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
