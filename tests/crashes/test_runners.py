"""Each failure in a test runner's output is one sample, with its origin and its test."""

import json
import re
from pathlib import Path

import pytest

from evaluator.crashes.parse import parse_trace
from evaluator.crashes.runners import failing_tests
from evaluator.loading.samples import read_crashes

FOLDER = Path(__file__).parents[1] / "fixtures" / "runners"


def failures(test, *places):
    return [f"{place} {test}" for place in places]


def plan(test, cause="plan.js:1", assertion="AssertionError"):
    places = f"RangeError {cause}", "TypeError plan.js:12", f"{assertion} plan.test.js:12"
    return failures(test, *places)


def cart(basket="test_cart.py:31", cause="cart.py:10"):
    return [
        f"KeyError {basket} tests/test_cart.py::test_basket",
        "ZeroDivisionError cart.py:5 tests/test_cart.py::test_empty",
        f"ValueError {cause} tests/test_cart.py::TestPlan::test_loads",
        "AssertionError test_cart.py:7 tests/test_cart.py::test_mean[a - b]",
        "AssertionError test_cart.py:7 tests/test_cart.py::test_mean[c.d]",
    ]


PEEK = "Segmentation fault cart.py:16 tests/test_peek.py"
JEST = plan("jt/plan.test.js", assertion=None)
GO_PLAIN = ["None split_test.go:10 TestSplit", "None split_test.go:17 TestTable/by_one"]
GO_TESTIFY = ["None split_test.go:13 TestSplit", "None split_test.go:22 TestTable/no_error"]
STOCK = [
    "stock.OutOfStock stock.py:6 tests/test_stock.py::test_take",
    "None None tests/test_stock.py::test_mended",
    "KeyError test_stock.py:18 tests/test_stock.py::test_sizes",
]
EXPECTED = {
    "pytest_auto.txt": cart(),
    "pytest_short.txt": cart(),
    "pytest_native.txt": cart(),
    "pytest_actions.txt": cart(),
    "pytest_xdist_native.txt": cart(),
    "pytest_xdist_short.txt": cart(),
    "pytest_junit.xml": cart(),
    "pytest_line.txt": cart(basket=None, cause="cart.py:12"),
    "pytest_line_more.txt": STOCK,
    "pytest_passes.txt": STOCK,
    "pytest_no.txt": [
        "ZeroDivisionError None tests/test_cart.py::test_empty",
        "ValueError None tests/test_cart.py::TestPlan::test_loads",
        "None None tests/test_cart.py::test_mean[a - b]",
        "None None tests/test_cart.py::test_mean[c.d]",
        "KeyError None tests/test_cart.py::test_basket",
    ],
    "pytest_collection.txt": ["ModuleNotFoundError test_broken.py:1 tests/test_broken.py"],
    "pytest_logged.txt": [
        "ZeroDivisionError cart.py:5 tests/test_logged.py::test_logged",
        "AssertionError test_logged.py:17 tests/test_logged.py::MeanTest::test_value",
    ],
    "pytest_fault.txt": [PEEK],
    "pytest_fault_verbose.txt": [f"{PEEK}::TestPeek::test_peek"],
    "pytest_xdist_fault.txt": [f"{PEEK}::TestPeek::test_peek"],
    "jest_actions.txt": JEST,
    "jest_json.json": JEST,
    "jest_builtin.txt": failures(
        "jt/builtin.test.js", "TypeError core.js:3", "SyntaxError core.js:7"
    ),
    "jest_one_failure.json": ["TypeError days.js:1 jt/simple.test.js"],
    "jest_suites.txt": [
        *JEST,
        *failures("jt/odd.test.js", "None odd.test.js:3", *["TypeError plan.js:12"] * 3),
        "None broken.test.js:1 jt/broken.test.js",
    ],
    "jest_more.txt": [
        *failures("jt/more.test.js", "None more.test.js:2", "None more.test.js:4"),
        *failures("jt/more.test.js", "None plan.js:1", "TypeError plan.js:12"),
        *failures("jt/more.test.js", "None plan.js:12", "None more.test.js:7"),
        "SyntaxError None jt/more_syntax.test.js",
    ],
    "vitest_actions.txt": plan("vt/plan.test.js"),
    "vitest_junit.xml": plan("vt/plan.test.js"),
    "vitest_tap.txt": plan("vt/plan.test.js", cause="plan.js:7"),
    "vitest_json.json": plan("/srv/app/vt/plan.test.js", cause="plan.js:7"),
    "vitest_annotation.txt": ["TypeError basket.ts:3 src/basket.test.ts"],
    "vitest_odd.txt": [
        "Error broken.test.js:1 vt/broken.test.js",
        *failures("vt/odd.test.js", "Error odd.test.js:3", *["TypeError plan.js:12"] * 2),
    ],
    "vitest_more.txt": [
        "Error None vt/more_syntax.test.js",
        *failures("vt/more.test.js", "None None", "Error plan.js:1", "TypeError plan.js:12"),
        *failures("vt/more.test.js", "AssertionError more.test.js:4", "Error None"),
        "AssertionError more.test.js:6 vt/more.test.js",
    ],
    "node_spec.txt": plan("nt/plan.test.js"),
    "node_dot.txt": plan("/srv/app/nt/plan.test.js"),
    "node_junit.xml": plan("/srv/app/nt/plan.test.js"),
    "node_tap.txt": plan("/srv/app/nt/plan.test.js", cause="plan.js:7"),
    "node_nested_tap.txt": ["TypeError core.js:3 /srv/app/nt/nested.test.js"],
    "node_broken.txt": ["Error broken.test.js:1 /srv/app/nt/broken.test.js"],
    "node_more_spec.txt": failures(
        "nt/more.test.js", "None None", "None None", "Error plan.js:1", "TypeError plan.js:12"
    ),
    "node_more_tap.txt": failures(
        "/srv/app/nt/more.test.js",
        *("None None", "None None", "None more.test.js:3", "AggregateError None"),
    ),
    "go_plain.txt": GO_PLAIN,
    "go_plain_verbose.txt": GO_PLAIN,
    "go_plain_json.txt": GO_PLAIN,
    "go_testify.txt": GO_TESTIFY,
    "go_testify_json.txt": GO_TESTIFY,
    "go_panic.txt": ["panic split.go:4 TestSplit"],
    "go_panic_verbose.txt": ["panic split.go:4 TestSplit/by_zero"],
    "go_panic_json.txt": ["panic split.go:4 TestSplit/by_zero"],
}


def described(text):
    rows = []
    for sample in read_crashes(text):
        assert sample.metadata["occurrences"] == 1
        parsed = parse_trace(sample.trace)
        origin = parsed.origin and f"{Path(parsed.origin.file).name}:{parsed.origin.line}"
        rows.append(" ".join([str(parsed.error_type), str(origin), *sample.tests]))
    return sorted(rows)


def fixture(name):
    return (FOLDER / name).read_text(encoding="utf-8")


def in_actions(text):
    """GitHub Actions stamps each line, and prints an annotation's message over several."""
    text = re.sub(r"(?m)^", "2026-11-03T09:14:10.1000000Z ", text)
    text = re.sub(r"::(group|endgroup)::", r"##[\1]", text)
    return re.sub(r"Z ::error .*?::(.*)", lambda m: "Z ##[error]" + m[1].replace("%0A", "\n"), text)


def test_every_fixture_is_listed():
    assert {path.name for path in FOLDER.iterdir()} == {*EXPECTED, "README.md"}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_failure_is_one_sample(name):
    assert described(fixture(name)) == sorted(EXPECTED[name])


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".txt")])
def test_a_log_of_github_actions_gives_the_same(name):
    assert described(in_actions(fixture(name))) == sorted(EXPECTED[name])


@pytest.mark.parametrize("name", ["pytest_line.txt", "jest_suites.txt", "node_spec.txt"])
def test_a_log_on_one_line_gives_the_same(name):
    assert described(fixture(name).replace("\n", "\r")) == sorted(EXPECTED[name])
    assert described(json.dumps({"stdout": fixture(name)})) == sorted(EXPECTED[name])


def test_a_second_run_in_the_log_counts_again():
    samples = read_crashes(fixture("jest_actions.txt") * 2)
    assert [sample.metadata["occurrences"] for sample in samples] == [2, 2, 2]


def test_a_go_failure_has_one_fingerprint_with_and_without_v():
    logs = (fixture(f"go_plain{form}.txt") for form in ("", "_verbose", "_json"))
    assert len({tuple(sample.fingerprint for sample in read_crashes(log)) for log in logs}) == 1


def test_the_end_of_a_log_gives_only_the_failure_that_it_shows():
    text = fixture("pytest_auto.txt")
    assert described(text[text.index("___ test_mean[c.d]") :]) == cart()[-1:]


def test_a_cut_trace_still_names_its_test():
    samples = read_crashes(fixture("pytest_short.txt"))
    assert [failing_tests(sample.trace) for sample in samples] == [s.tests for s in samples]


def test_a_secret_parameter_is_not_stored():
    token = "ghp_" + "a1B2" * 9
    samples = read_crashes(fixture("pytest_short.txt").replace("c.d", token))
    assert samples[-1].tests == ("tests/test_cart.py::test_mean",)


def test_the_crashed_thread_gives_the_origin():
    dump = (
        "..Fatal Python error: Aborted\n\nThread 0x01 (most recent call first):\n"
        '  File "poll.py", line 2 in wait\n\nCurrent thread 0x02 (most recent call first):\n'
        '  File "bins.py", line 7 in peek\n  File "main.py", line 1 in run\n'
    )
    assert described(dump) == ["Aborted bins.py:7"]


FRAMES = '  File "a.py", line 3, in f\n    g()\n  File "b.py", line 9, in g\n    h()\n'
SUREFIRE = "[ERROR] Errors: \n[ERROR]   CartTest.total:19->check:30 » Arithmetic / by zero\n"
NO_LINE = "[ERROR]   CartTest.load » IllegalState Failed to load ApplicationContext\n"
SOFT = (
    " FAIL  a.test.js > soft\nAssertionError: one\n ❯ a.test.js:7:9\n\n⎯⎯⎯[1/2]⎯\n\n"
    " FAIL  a.test.js > soft\nAssertionError: two\n ❯ a.test.js:8:9\n\n⎯⎯⎯[2/2]⎯\n\n"
    "::error file=a.test.js,line=8::AssertionError: two%0A ❯ a.test.js:8:9%0A\n"
)
JAVA = (
    "java.lang.ArithmeticException: / by zero\n\tat shop.Cart.mean(Cart.java:5)\n"
    "\tat shop.CartTest.check(CartTest.java:30)\n\tat shop.CartTest.total(CartTest.java:19)\n\n"
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"KeyError: 1\n\nTraceback (most recent call last):\n{FRAMES}", ["KeyError b.py:9"]),
        (f"shop.OutOfStock: 4\n{FRAMES}", ["shop.OutOfStock b.py:9"]),
        (f"KeyError: 1\n{FRAMES}OSError: 2\n{FRAMES}", ["KeyError b.py:9", "OSError b.py:9"]),
        (f"KeyError: 1\nTraceback (most recent call last):\n{FRAMES}OSError", ["OSError b.py:9"]),
        (SUREFIRE, ["Arithmetic CartTest.java:30 CartTest#total"]),
        (
            SUREFIRE.replace("CartTest", "com.shop.CartTest"),
            ["Arithmetic CartTest.java:30 CartTest#total"],
        ),
        ("[ERROR]   CartTest.<init>:9 » Arithmetic\n", ["Arithmetic CartTest.java:9 CartTest"]),
        (NO_LINE, ["IllegalState CartTest.java:None CartTest#load"]),
        (JAVA + NO_LINE, ["java.lang.ArithmeticException Cart.java:5"]),
        (SOFT, ["AssertionError a.test.js:7 a.test.js"]),
        (JAVA + SUREFIRE, ["java.lang.ArithmeticException Cart.java:5"]),
        ("\tError Trace:\ta_test.go:4\n\tError: no\n\tTest:\tTestA\n", ["None a_test.go:4 TestA"]),
    ],
)
def test_short_forms(text, expected):
    assert described(text) == expected


def test_a_bullet_of_another_program_is_no_test():
    assert parse_trace("● nginx.service - A web server\n     Active: failed").language is None


def test_inspect_names_the_test(driftgate):
    path = FOLDER / "jest_one_failure.json"
    shown = json.loads(driftgate("inspect", path, "--json").out)
    assert (shown["test_name"], shown["tests"]) == ("expands", ["jt/simple.test.js"])
    assert "Test      expands\n          jt/simple.test.js\n" in driftgate("inspect", path).out
