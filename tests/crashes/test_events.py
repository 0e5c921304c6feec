"""Sentry's events and test reports, by their specifications."""

import json
from pathlib import Path

import pytest

from evaluator.common.errors import InputError
from evaluator.crashes.logs import NoCrashError
from evaluator.crashes.parse import crashes_in, parse_trace
from evaluator.loading.samples import read_crashes

FOLDER = Path(__file__).parents[1] / "fixtures" / "events"
TRACEBACK = (
    'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\nKeyError: 1\n'
)
PYTEST = "=== test session starts ===\ncollected 2 items\n\ntest_errors.py ..  [100%]\n\n"
PASSED = "=== 2 passed, 1 xfailed in 0.12s ===\n"


def read(name, **options):
    (sample,) = read_crashes((FOLDER / name).read_bytes(), **options)
    return sample


@pytest.mark.parametrize(
    ("name", "origin", "aside"),
    [
        ("sentry_group.json", ("pay.py", 5), "Member 2: KeyError"),
        ("sentry_suppressed.json", ("Cart.java", 3), "Suppressed: java.io.IOException"),
        ("sentry_threads.json", ("Main.java", 7), ""),
        ("sentry_native.json", ("/app/server", None), "_Z3foov"),
    ],
)
def test_only_a_cause_is_called_one(name, origin, aside):
    trace = read(name).trace
    found = parse_trace(trace).origin
    assert ((found.file, found.line), aside in trace, "Caused by" in trace) == (origin, True, False)


def test_a_message_event_gives_its_message_alone():
    event = json.loads((FOLDER / "sentry_message.json").read_text())
    for text in (json.dumps(event), json.dumps(event, indent=2), json.dumps([event])):
        (sample,) = read_crashes(text, redact=False)
        assert (sample.trace, set(sample.metadata)) == (
            "Payment failed for order 7",
            {"file", "line", "occurrences"},
        )
    with pytest.raises(InputError, match="Sentry event that is cut off"):
        read_crashes(json.dumps({"event_id": "a1" * 16} | event)[:-9])


def test_an_events_lines_are_its_source_unless_the_repository_has_the_file(tmp_path):
    sample = read("sentry_context.json")
    assert sample.sources["cart.py"].split("\n")[1:4] == [
        "  i = i or {}",
        "  return i['sku']",
        "# end",
    ]
    (tmp_path / "cart.py").write_text(whole := sample.sources["cart.py"] + "more = 1\n")
    assert read("sentry_context.json", repo=tmp_path).sources == {"cart.py": whole}


def test_a_report_names_the_test_that_failed():
    assert read("junit_property.xml").trace.startswith("tests.cart.test_total failed")
    assert read("junit_control_character.xml").trace.startswith("c.t failed")
    with pytest.raises(NoCrashError, match="no failure"):
        read("junit_passing.xml")


@pytest.mark.parametrize("control", ["\x01", "&#1;", "&#x1B;[31m", "\x0c", "&#0;", "\uffff"])
def test_a_control_character_hides_no_later_failure(control):
    case = (
        '<testcase classname="c" name="{}"><failure message="{}">totals differ</failure></testcase>'
    )
    report = f"<testsuite>{case.format('a', f'x{control}y')}\n{case.format('b', 'z')}</testsuite>"
    assert [one.trace.split()[0] for one in read_crashes(report)] == ["c.a", "c.b"]
    with pytest.raises(InputError, match="malformed at line 2"):
        crashes_in(report.replace('"z"', '"<"'))


@pytest.mark.parametrize(
    "log",
    [
        PYTEST + PASSED,
        "..   [100%]\n2 passed in 0.01s",
        PYTEST + TRACEBACK + PASSED,
        "".join(f"2026-03-09T14:07:31.1Z {line}\n" for line in (PYTEST + PASSED).split("\n")),
        "...\n------\nRan 3 tests in 0.001s\n\nOK\n",
        "PASS ./a.test.js\nTests:       1 skipped, 4 passed, 5 total\nTime: 1 s\n",
        "  cart\n    ✔ throws an error\n\n  1 passing (4ms)\n",
        "=== RUN   TestA\n--- PASS: TestA (0.00s)\nPASS\nok  \tshop/cart\t0.003s\n",
        "test result: ok. 3 passed; 0 failed; 0 ignored\n",
        "[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS\n",
        "3 examples, 0 failures\n",
    ],
)
def test_a_run_that_passed_is_no_crash(log):
    with pytest.raises(NoCrashError, match="test run with no failure"):
        read_crashes(log)
    assert read_crashes(json.dumps({"trace": log, "question": "Why does it pass?"}))


@pytest.mark.parametrize(
    "log",
    [
        PYTEST + PASSED + TRACEBACK,
        TRACEBACK + PYTEST + PASSED,
        PYTEST + "=== 1 failed, 2 passed in 0.1s ===\n",
        PYTEST + PASSED + "Segmentation fault (core dumped)\n",
        PYTEST + PASSED + "deploy: permission denied\n",
        "The health check says\nOK\nbut the page is blank.",
    ],
)
def test_a_summary_hides_no_failure_beside_it(log):
    assert read_crashes(log)


@pytest.mark.parametrize(
    ("text", "is_warned"),
    [
        ("** (KeyError) no :a\n    (shop 0.1.0) lib/a.ex:9: A.f/1\n    lib/b.ex:3: B.g/0", True),
        ("lua: a.lua:3: nil\nstack traceback:\n\ta.lua:3: in function 'f'\n\t[C]: in ?", True),
        ("The cart page returns 404 since version 1.2.", False),
        (TRACEBACK, False),
    ],
)
def test_an_unread_trace_is_a_sample_with_a_warning(text, is_warned, driftgate, tmp_path):
    (tmp_path / "crash.txt").write_text(text)
    result = driftgate("inspect", tmp_path / "crash.txt")
    assert (result.status, "no frame was recognised" in result.err) == (0, is_warned)
