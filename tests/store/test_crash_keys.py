"""A label stays with its crash: when its line moves, and from 0.1.0's keys to today's."""

import pytest

from evaluator.common.digest import digest
from evaluator.common.errors import InputError
from evaluator.crashes.logs import identify
from evaluator.crashes.sample import Sample, Truth, redact_sample
from evaluator.loading.samples import read_crashes
from evaluator.setups.setup import Setup
from evaluator.store.plan import plan_sweep, sweep_samples
from evaluator.store.samples import store_sample
from tests.support.gate import reply, store_cells
from tests.support.sweeps import query


def java(line, caller=20):
    frames = f"\tat shop.Cart.total(Cart.java:{line})\n\tat shop.App.main(App.java:{caller})"
    return f"java.lang.NullPointerException\n{frames}"


def crash(*lines):
    return read_crashes("\n".join(map(java, lines)))


def as_of_first_release(line):

    by_line = identify(java(line)).by_line
    return Sample(
        id=f"NullPointerException-Cart.total-{by_line[:8]}", trace=java(line), fingerprint=by_line
    )


def keys(database, *samples):
    rows = [store_sample(database, sample) for sample in samples]
    return [database.value("SELECT crash_key FROM samples WHERE id = ?", (row,)) for row in rows]


def plan(database, name, samples):
    setups = [Setup(name="m", model="m")]
    return plan_sweep(database, name, samples, setups, 2, instructions={"m": "digest"})


def test_the_former_recipe_is_the_first_releases():
    assert as_of_first_release(14).id == "NullPointerException-Cart.total-5370dda0"


def test_a_crash_takes_the_key_that_the_first_release_stored_wherever_it_has_moved(database):
    assert len(set(keys(database, as_of_first_release(14), *crash(14), *crash(40)))) == 1


def test_of_two_crashes_in_one_function_each_keeps_its_own_and_a_third_takes_neither(database):
    first, second, third, *later = keys(database, *crash(14), *crash(14, 18)[1:], *crash(30))
    assert len({first, second, third}) == 3
    assert keys(database, *crash(18), *crash(18, 14)) == [second, second, first]
    assert not later


def test_a_labelled_line_moves_with_its_crash(database, driftgate):
    (before,), (after,) = crash(14), crash(40)
    store_sample(database, before.changed(truth=Truth(locations=("Cart.java:14",))))
    for name, line in (("right", 40), ("wrong", 14)):
        store_cells(database, [(after, [reply(fault_location=f"Cart.java:{line}")] * 2)], name)
        assert driftgate("report", name, "--json").json["cells"][0]["correct"] is (line == 40)


@pytest.mark.parametrize(
    ("before", "today"),
    [
        (as_of_first_release(14), crash(14)[0]),
        (
            Sample(id="a", trace="shapes differ\n[EMAIL]"),
            Sample(id="a", trace="shapes differ\na@b.transpose"),
        ),
    ],
)
def test_a_sweep_of_the_first_release_resumes_with_its_own_samples(database, before, today):
    held = [*sweep_samples(database, plan(database, "old", [before]))]
    database.execute("UPDATE sweeps SET product_version = '0.1.0'")
    assert [*sweep_samples(database, plan(database, "old", [today]))] == held
    assert len(set(keys(database, before, today))) == 1


@pytest.mark.parametrize("trace", ['connect("db", "hunter2") failed', "password: swordfish"])
def test_no_sweep_resumes_with_a_secret_that_was_stored_unmasked(database, trace):
    plan(database, "old", [Sample(id="a", trace=trace)])
    database.execute("UPDATE sweeps SET product_version = '0.2.0'")
    with pytest.raises(InputError, match="stored a with a secret that is now masked"):
        plan(database, "old", [redact_sample(Sample(id="a", trace=trace))])


def test_its_answers_and_its_label_sheets_find_todays_samples(driftgate, db_path, tmp_path):
    former = as_of_first_release(14)
    (tmp_path / "crash.log").write_text(java(14))
    (tmp_path / "answers.csv").write_text(f"sample_id,model,locations\n{former.id},m,Cart.java:14")
    given = ("--samples", tmp_path / "crash.log", "--name", "old")
    assert driftgate("import", tmp_path / "answers.csv", *given).status == 0
    row = f"{former.id},c-{digest(former.fingerprint)},Cart.java:14"
    (tmp_path / "labels.csv").write_text(f"sample_id,crash,locations\n{row}")
    assert driftgate("labels", "import", tmp_path / "labels.csv").status == 0
    assert query(db_path, "SELECT name FROM samples JOIN labels USING (crash_key)") == [
        (crash(14)[0].id,)
    ]


def as_of_other_parsers(line):
    return Sample(id="Unknown-main-0123abcd", trace=java(line), fingerprint="0123abcd" * 4)


def test_a_crash_keeps_its_key_and_its_sweep_when_the_parsers_change(database):
    stored = [*sweep_samples(database, plan(database, "old", [as_of_other_parsers(14)]))]
    database.execute("UPDATE samples SET fingerprinted_by = '0.0.1', fingerprint = 'stale'")
    assert [*sweep_samples(database, plan(database, "old", crash(14)))] == stored
    assert keys(database, *crash(40)) == [as_of_other_parsers(14).crash_key]


def test_a_sheet_from_other_parsers_finds_its_crash_by_the_trace(database, driftgate, tmp_path):
    old, (key, _) = as_of_other_parsers(14), keys(database, *crash(14, 18))
    row = f'{old.id},c-{old.crash_key},Cart.java:14,"{old.trace}"'
    (tmp_path / "labels.csv").write_text(f"sample_id,crash,locations,trace\n{row}")
    assert driftgate("labels", "import", tmp_path / "labels.csv").status == 0
    assert database.value("SELECT crash_key FROM labels") == key
