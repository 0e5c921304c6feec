import json
import logging

import pytest

from evaluator.common.errors import InputError
from evaluator.crashes.sample import Reproduction, Sample
from evaluator.depth.outcomes import run_outcome
from evaluator.depth.running import Visit, can_run, differ, require_sandbox, run_step
from tests.support.bundled import bundled_sample, needs_sandbox, skip_without_interpreter

DISCRIMINATING = [
    ("invoice-total", "invoice.py:18", "assert isinstance(tax_rate, float)"),
    ("invoice-total", "invoice.py:gross_amount", "print(type(tax_rate))"),
    ("invoice-total", "/srv/app/invoice.py", "isinstance(tax_rate, str)"),
    ("invoice-total", None, "if type(tax_rate) is str:\n    raise TypeError('text')"),
    ("invoice-total", "invoice.py:17", "Add print(repr(tax_rate)) and look for quotes."),
    ("invoice-total", "invoice.py:18", "print(time.time_ns(), type(tax_rate))"),
    # It holds in the first two iterations, and the fix has no third.
    ("score-gaps", "standings.py:9", "assert position + 1 < len(table)"),
    # The name is bound by the line that the answer names.
    ("team-roster", "roster.py:12", "assert not inspect.iscoroutine(team)"),
    ("price-board", "board.py:16", "print(await asyncio.sleep(0, task.done()))"),
    # The fix adds lines above this one.
    ("shipping-quote", "quote.py:11", "Run:\n```python\nassert zone in rates\n```"),
    # The fix moves this line.
    ("stock-ledger", "ledger.py:15", "assert not db.in_transaction"),
    ("lambda-order", "index.js:13", "assert(event.body !== undefined)"),
    ("lambda-order", "handler", "if (!event.body) throw new Error('no body');"),
    ("account-banner", "banner.js:14", "console.assert(!(account instanceof Promise))"),
    ("account-banner", "banner.js:13", "Put `console.log(account)` by `findAccount(id)`."),
    ("review-evidence", "web/panel.js:renderPanel", "assert.ok(review.highlights.length > 0)"),
    ("route-planner", "Planner.java:21", "assert stops != null"),
]
VACUOUS = [
    ("invoice-total", "invoice.py:18", "print('here')"),
    ("invoice-total", "invoice.py:18", "assert True"),
    ("invoice-total", "invoice.py:18", "assert False"),
    ("invoice-total", "invoice.py:18", "print(net)"),
    ("invoice-total", "invoice.py:18", "print(object(), gross_amount)"),
    ("invoice-total", "invoice.py:18", "print(time.time_ns())"),
    ("invoice-total", "invoice.py:18", "print(int(time.time() * 10))"),
    ("invoice-total", "invoice.py:18", "print(uuid.uuid4(), random.random())"),
    ("invoice-total", "invoice.py:18", "print(set('abcdefgh'))"),
    ("shipping-quote", "quote.py:11", "traceback.print_stack(limit=1)"),
    # The crashing program gets there three times, and the fix twice.
    ("score-gaps", "standings.py:9", "print('here')"),
    # The fix deletes this line.
    ("album-export", "albums.py:11", "print(photos)"),
    # Only the fix lives to see the last row.
    ("delivery-import", "deliveries.py:14", "assert row['sku'] != 'c-300'"),
    ("delivery-import", "import_deliveries", "print(stock)"),
    ("lambda-order", "index.js:13", "assert(false)"),
    ("lambda-order", "index.js:13", "console.log(customerId, Math.random(), new Date())"),
    ("lambda-order", "index.js:13", "console.trace('here')"),
    ("lambda-order", "index.js:4", "console.log(item.sku)"),
    ("route-planner", "Planner.java:21", "System.out.println(route + new Object());"),
]
BROKEN = [
    ("invoice-total", "invoice.py:18", "print(discount)", "NameError"),
    ("invoice-total", "invoice.py:18", "assert tax_rate ==", "not valid python"),
    ("invoice-total", "invoice.py:18", "console.log(tax_rate)", "NameError"),
    # It only repeats the crash.
    ("invoice-total", "invoice.py:18", "print(gross_amount(net, tax_rate))", "TypeError"),
    ("invoice-total", "invoice.py:400", "print(net)", "no place"),
    ("invoice-total", "billing.py:18", "print(net)", "no place"),
    ("invoice-total", "invoice.py:net_amount", "print(net)", "no place"),
    ("team-roster", "roster.py:14", "print('here')", "reproduction never gets there"),
    ("lambda-order", "index.js:13", "console.log(order.id)", "ReferenceError"),
    ("lambda-order", "index.js:13", "process.exit(0)", "never finished"),
]


def run(sample_id, location, step):
    sample = bundled_sample(sample_id)
    skip_without_interpreter(sample)
    return run_step(sample, step, location)


def program(source, fixed, command=("python3", "job.py")):
    files = {"job.py": source}
    reproduction = Reproduction(command=command, files=files, fixed_files={"job.py": fixed})
    return Sample(id="job", trace="It fails.", sources=files, reproduction=reproduction)


@needs_sandbox
@pytest.mark.parametrize(("sample_id", "location", "step"), DISCRIMINATING)
def test_a_step_that_sees_the_fault_discriminates(sample_id, location, step):
    record = run(sample_id, location, step)
    assert run_outcome(record) == "discriminates", record


@needs_sandbox
@pytest.mark.parametrize(("sample_id", "location", "step"), VACUOUS)
def test_a_vacuous_step_is_the_same_on_both(sample_id, location, step):
    record = run(sample_id, location, step)
    assert run_outcome(record) == "same", record


@needs_sandbox
@pytest.mark.parametrize(("sample_id", "location", "step", "reason"), BROKEN)
def test_a_broken_step_is_an_error(sample_id, location, step, reason):
    record = run(sample_id, location, step)
    assert run_outcome(record) == "error", record
    assert reason in json.loads(record)["reason"]


@needs_sandbox
def test_the_record_says_where_the_step_ran_and_what_it_showed():
    record = json.loads(run("invoice-total", "gross_amount", "print(repr(tax_rate))"))
    assert record["at"] == "before invoice.py:18"
    assert record["reproduction"] == [{"output": "'0.19'", "assertion_failed": False}]
    assert record["fix"] == [{"output": "0.19", "assertion_failed": False}]


def test_prose_has_no_outcome():
    assert run_outcome(run("invoice-total", "invoice.py:18", "Check the tax rate.")) is None


@pytest.mark.parametrize("record", ["", "[]", "{}", '{"outcome": "perhaps"}'])
def test_a_damaged_record_has_no_outcome(record):
    assert run_outcome(record) is None


@needs_sandbox
def test_no_step_is_blamed_for_a_fix_that_cannot_run(caplog):
    sample = program("import absent_package\n1 / 0\n", "import absent_package\n1 / 1\n")
    with caplog.at_level(logging.WARNING):
        assert run_outcome(run_step(sample, "print(1)", "job.py:2")) is None
    assert "absent_package" in caplog.text


def test_only_a_sample_with_a_reproduction_a_fix_and_an_interpreter_can_run():
    sample = program("1 / 0", "1 / 1")
    assert can_run(sample)
    assert not can_run(sample.changed(reproduction=None))
    unfixed = sample.reproduction.model_copy(update={"fixed_files": {}})
    assert not can_run(sample.changed(reproduction=unfixed))
    assert not can_run(program("1 / 0", "1 / 1", command=("cobol", "job.py")))


def test_without_bubblewrap_nothing_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    witness = tmp_path / "ran"
    with pytest.raises(InputError, match="not installed"):
        require_sandbox()
    with pytest.raises(InputError, match="only in a sandbox"):
        run_step(program("2 / 0", "2 / 1"), f"open({str(witness)!r}, 'w')", "job.py:1")
    assert not witness.exists()


def test_a_bubblewrap_that_cannot_start_is_refused_in_its_own_words(tmp_path, monkeypatch):
    bubblewrap = tmp_path / "bwrap"
    bubblewrap.write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2\nexit 1\n")
    bubblewrap.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="bwrap: No permissions"):
        require_sandbox()


HELD, FAILED = Visit(""), Visit("", failed=True)


def test_an_assertion_that_changes_its_mind_between_rounds_shows_nothing():
    assert differ([([FAILED], [HELD])] * 2)
    assert not differ([([FAILED], [HELD]), ([HELD], [FAILED])])


def test_an_assertion_that_fails_on_both_at_different_visits_is_the_same():
    assert not differ([([HELD, FAILED], [FAILED, HELD])])


def test_a_steady_number_counts_and_a_drifting_one_does_not():
    assert differ([([Visit("0")], [Visit("2")])] * 2)
    assert not differ([([Visit("0")], [Visit("2")]), ([Visit("3")], [Visit("4")])])
