import pytest

from evaluator.loading.samples import read_crashes


def python(message="KeyError: 'a'", root="/srv/app", line=3, source="return rates[code]"):
    frame = f'  File "{root}/rates.py", line {line}, in lookup\n    {source}'
    return f"Traceback (most recent call last):\n{frame}\n{message}"


def java(message, line=4, caller="sun.reflect.GeneratedMethodAccessor7.invoke(Unknown Source)"):
    return f"{message}\n\tat shop.CartTest.adds(CartTest.java:{line})\n\tat {caller}"


def node(message, file="cart.js"):
    return f"{message}\n    at total ({file}:3:1)"


def rust(place):
    return f"thread 'main' panicked at src/main.rs:{place}:\ncalled `Option::unwrap()` on a `None`"


def unittest(name):
    title = f"FAIL: test_stability (tests.test_more.TestRunning{name}.test_stability)"
    return f"{'=' * 70}\n{title}\n{'-' * 70}\n{python('AssertionError: 1 != 2')}"


def pytest_report(name):
    return (
        f"{'_' * 20} TestRunning{name}.test_stability {'_' * 20}\n\n"
        "    def test_stability(self):\n>       assert 1 == 2\nE       assert 1 == 2\n\n"
        "tests/test_more.py:9: AssertionError\n"
    )


def jest(name):
    return f"  ● cart › {name}\n\n    TypeError: x\n\n      at Object.<anonymous> (a.test.js:3:9)"


SAME = [
    (node("Error: café", "café.js"), node("Error: cafe\u0301", "cafe\u0301.js")),
    (python(), python("KeyError: 'b'")),
    (python(), python(root="C:\\Users\\ann\\shop")),
    (python(), python(line=30)),
    (python("OSError: order 17 at 0x7f3a10"), python("OSError: order 9041 at 0x55d0c2")),
    (python("OSError: gone: /home/ann/a.csv"), python("OSError: gone: /builds/shop/ci/a.csv")),
    (python("OSError: no ann@example.com"), python("OSError: no bob@example.org")),
    (java("a.Gone"), java("a.Gone", caller="java.lang.reflect.Method.invoke(Method.java:9)")),
    (java("a.Gone"), java("a.Gone", line=40)),
    (node("Error: x"), node("Error: x").replace(":3:", ":30:")),
    (rust("9:17"), rust("12:17")),
    (unittest("Min"), unittest("Min").replace("Min.test_stability)", "Min)")),
    (node("Error: x", "main.3f2a9c1d.js"), node("Error: x", "main.77b0e4aa.js")),
    ("2026-03-09 14:07:31 worker pid=71 killed", "2026-03-10 02:00:09 worker pid=905 killed"),
]
DIFFERENT = [
    (python(), python("ValueError: 'a'")),
    (python(), python(source="return codes[name]")),
    (python("OSError: disk full"), python("OSError: access denied")),
    (python("AssertionError: 1 != 2"), python("AssertionError: 3 != 4")),
    (
        java("junit.AssertionFailedError: expected:<a>"),
        java("junit.AssertionFailedError: expected:<b>"),
    ),
    (java("java.lang.AssertionError"), java("java.lang.AssertionError", line=9)),
    (node("TypeError: null (reading 'id')"), node("TypeError: null (reading 'sku')")),
    (unittest("Min"), unittest("Max")),
    (pytest_report("Min"), pytest_report("Max")),
    (jest("adds"), jest("removes")),
    (rust("9:17"), rust("12:31")),
    ("The cart page returns 404", "The cart page returns 500"),
    ("GET /orders/new is blank", "GET /reviews/new is blank"),
]


@pytest.mark.parametrize(("first", "second"), SAME)
def test_one_crash_keeps_its_id_and_its_labels(first, second):
    (one,), (other,) = read_crashes(first, name="monday.log"), read_crashes(second)
    assert (one.id, one.crash_key) == (other.id, other.crash_key)


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_different_crashes_are_kept_apart(first, second):
    (one,), (other,) = read_crashes(first), read_crashes(second)
    assert one.id != other.id
    assert one.crash_key != other.crash_key


def test_the_recipe_has_not_changed():
    """Stored labels are keyed on it."""
    assert read_crashes(python())[0].id == "KeyError-rates.lookup-ac5e6c4a"


def test_redaction_does_not_change_the_fingerprint():
    trace = python("OSError: postgres://shop:hunter@db refused")
    assert read_crashes(trace)[0].id == read_crashes(trace, redact=False)[0].id


def test_repeats_fold_into_the_first_and_the_latest_crash_is_last():
    log = "\nINFO served\n".join([python(), node("Error: x"), python("KeyError: 'b'")])
    samples = read_crashes(log)
    assert [sample.trace for sample in samples] == [node("Error: x"), python()]
    assert [sample.metadata["occurrences"] for sample in samples] == [1, 2]


def test_crashes_with_nothing_between_them_are_parted():
    traces = [python(), java("a.Gone: x"), java("a.Lost"), node("Error: x"), node("RangeError: y")]
    assert [sample.trace for sample in read_crashes("\n".join(traces))] == traces


@pytest.mark.parametrize("report", [unittest, pytest_report])
def test_namesakes_in_two_classes_stay_apart_in_one_log(report):
    assert len(read_crashes("\n".join(map(report, ("Min", "Max", "Min"))))) == 2


def test_within_one_log_another_line_is_another_crash():
    samples = read_crashes("\n".join(java("a.Gone", line) for line in (4, 9, 4)))
    assert [sample.metadata["occurrences"] for sample in samples] == [1, 2]
    assert len({sample.id for sample in samples}) == 2


def test_tape_failures_differ_by_title_or_line_and_not_by_number():
    def key(number, title, line):
        stack = f"      Error: {title}\n          at Test.<anonymous> (/app/test/a.js:{line}:12)"
        return read_crashes(f"not ok {number} {title}\n  ---\n    stack: |-\n{stack}")[0].id

    assert key(1, "should be equal", 5) == key(2, "should be equal", 5)
    assert key(1, "should be equal", 5) != key(1, "parses dots", 5)
    assert key(1, "should be equal", 5) != key(1, "should be equal", 9)
