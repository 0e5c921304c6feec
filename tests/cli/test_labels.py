import csv

import pytest

from evaluator import Gate
from evaluator.exchange.decisions import add_decision
from evaluator.store.database import open_database
from evaluator.store.decisions import all_outcomes
from evaluator.store.labels import all_labels
from tests.support.gate import TRACE, TRUTH, cells, reply, store_cells


@pytest.fixture(autouse=True)
def database(db_path):
    """s000 has a truth from its sample file. s001 and s002 are unlabelled."""
    with open_database(db_path, create=True) as opened:
        store_cells(opened, cells((1, [reply()] * 2, TRUTH), (2, [reply()] * 2, None)))
        yield opened


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "labels.csv"


def read(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def write(sheet, rows):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with sheet.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, columns)
        writer.writeheader()
        writer.writerows(rows)


def said(database):
    return sorted(
        (label.sample_id, label.author, label.category or "", label.locations, label.cannot_tell)
        for label in all_labels(database)
        if label.author != "sample file"
    )


def test_a_colleague_fills_in_the_exported_sheet(driftgate, database, sheet):
    done = driftgate("labels", "export", sheet)
    assert done.out.startswith("Wrote 1 label, 0 outcomes and 2 rows to fill in")
    rows = read(sheet)
    assert rows[1]["trace"].startswith("TypeError")
    rows[1] |= {"category": " Type Misuse", "locations": "cart.js:14; f(a, b)"}
    rows[2] |= {"category": "Can't tell", "author": "second"}
    write(sheet, rows)
    done = driftgate("labels", "import", sheet, "--author", "first", "--json").json
    assert (done["labels"], done["already_held"]) == (2, 1)
    expected = [
        ("s001", "first", "type_misuse", ("cart.js:14", "f(a, b)"), False),
        ("s002", "second", "", (), True),
    ]
    assert said(database) == expected
    assert driftgate("labels", "import", sheet, "--author", "first", "--json").json["labels"] == 0
    assert said(database) == expected
    assert driftgate("report", "--json").json["cells"][1]["category_correct"] is False


def test_labels_and_outcomes_reach_another_database_unchanged(driftgate, database, sheet, tmp_path):
    decision = Gate().decide(TRACE, [reply()] * 5)
    add_decision(database, decision)
    driftgate("feedback", decision.id, "--outcome", "refuted", "--minutes", 2.5, "--cause", "=x")
    write(
        sheet,
        [
            {"sample_id": "s001", "hypothesis": "-1, or\n库存", "verdict": "Refuted"},
            {"sample_id": "s002", "locations": '["a;b.js:1", "c.js"]'},
        ],
    )
    driftgate("labels", "import", sheet)
    driftgate("labels", "export", sheet)
    other = tmp_path / "other.db"
    done = driftgate("labels", "import", sheet, "--db", other)
    assert "Added 3 labels and 1 outcome." in done.out
    assert "not in this database: 4" in done.err
    with open_database(other) as theirs:
        assert all_labels(theirs) == all_labels(database)
        assert next(all_outcomes(theirs))[0] == next(all_outcomes(database))[0]
    driftgate("labels", "export", sheet, "--db", other)
    assert driftgate("labels", "import", sheet, "--json").json["already_held"] == 4


def test_a_second_opinion_is_blind_and_a_disputed_crash_still_counts(driftgate, sheet):
    driftgate("labels", "export", sheet, "--blank")
    rows = read(sheet)
    assert [row["category"] for row in rows] == [""] * 3
    for author, last in (("first", "other"), ("second", "type_misuse")):
        given = ("input_validation", "other", last)
        write(sheet, [row | {"category": name} for row, name in zip(rows, given, strict=True)])
        done = driftgate("labels", "import", sheet, "--author", author)
    assert "3 crashes. They agree on 67% (kappa 0.45 on the category)." in done.out
    assert "s002." in done.out
    result = driftgate("calibrate", "--json").json
    assert (result["labelled"], result["left_out"]) == (3, {})


def test_a_correction_of_the_sample_files_truth_is_signed_by_its_author(driftgate, database, sheet):
    driftgate("labels", "export", sheet)
    write(sheet, [read(sheet)[0] | {"category": "other"}])
    driftgate("labels", "import", sheet, "--author", "first")
    assert said(database) == [("s000", "first", "other", ("cart.js:14",), False)]


def test_an_edited_row_replaces_its_label_and_an_emptied_one_withdraws_it(
    driftgate, database, sheet
):
    write(sheet, [{"sample_id": "s001", "category": "other", "author": "first"}])
    driftgate("labels", "import", sheet)
    driftgate("labels", "export", sheet)
    row = read(sheet)[1]
    for change, held in (
        ({"category": "type_misuse"}, ["type_misuse"]),
        ({"category": "other", "labelled_at": "2020/01/31 09:00"}, ["type_misuse"]),
        ({}, ["type_misuse"]),
        ({"category": "async_handling"}, ["async_handling"]),
        ({"category": "type_misuse"}, ["type_misuse"]),
        ({"category": "", "labelled_at": ""}, ["type_misuse"]),
        ({"category": ""}, []),
    ):
        write(sheet, [row | change])
        assert driftgate("labels", "import", sheet).status == 0
        assert [label[2] for label in said(database)] == held


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"sample_id": "s9", "category": "other"}, "there is no sample 's9'"),
        ({"category": "other"}, "it has no sample_id"),
        ({"sample_id": "s002", "category": "othr"}, "unknown category 'othr'; choose from async"),
        ({"sample_id": "s001", "category": "type_misuse"}, "it contradicts line 2"),
        ({"sample_id": "s002", "verdict": "confirmed"}, "a verdict needs the hypothesis"),
        ({"sample_id": "s002", "hypothesis": "h", "verdict": "ok"}, "the verdict 'ok' is not"),
        (
            {"sample_id": "s002", "hypothesis": "h", "category": "other"},
            "a row judges a hypothesis",
        ),
        ({"sample_id": "s002", "cannot_tell": "maybe"}, "cannot_tell is 'maybe'"),
        (
            {"sample_id": "s002", "cannot_tell": "x", "category": "other"},
            "it says cannot tell, and",
        ),
        ({"sample_id": "s002", "cannot_tell": "x", "labelled_at": "01/02/2024"}, "labelled_at is"),
        ({"sample_id": "s002", "cannot_tell": "x", "labelled_at": "2999-01-01"}, "labelled_at is"),
        (
            {"sample_id": "s002", "cannot_tell": "x", "crash": "1.2E+45"},
            "the crash '1.2E+45' is not",
        ),
        ({"decision_id": "d-1", "outcome": "refuted"}, "there is no decision 'd-1'"),
        ({"decision_id": "d-1", "outcome": "wrong"}, "unknown outcome 'wrong'"),
        (
            {"decision_id": "d-1", "outcome": "refuted", "minutes": "1,234"},
            "minutes: the comma in '1,234' is ambiguous",
        ),
        (
            {"decision_id": "d-1", "outcome": "refuted", "category": "other"},
            "a row holds an outcome",
        ),
        ({"sample_id": "s002", "outcome": "refuted"}, "an outcome, its minutes or its real cause"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_imported(driftgate, database, sheet, row, message):
    write(sheet, [{"sample_id": "s001", "category": "other"}, row])
    done = driftgate("labels", "import", sheet)
    assert (done.status, said(database)) == (2, [])
    assert f"labels.csv line 3: {message}" in done.err


def test_a_column_sorted_on_its_own_is_noticed(driftgate, sheet):
    driftgate("labels", "export", sheet)
    write(sheet, [read(sheet)[1] | {"sample_id": "s002", "category": "other"}])
    assert "is s001, not s002" in driftgate("labels", "import", sheet).err


def test_an_id_that_names_two_crashes_needs_the_crash_column(driftgate, database, sheet):
    [(sample, answers)] = cells((1, [reply()], None))
    store_cells(database, [(sample.changed(trace="Another crash"), answers)], name="t")
    write(sheet, [{"sample_id": "s000", "category": "other"}])
    assert "several crashes are named s000" in driftgate("labels", "import", sheet).err


def test_a_sheet_of_something_else_is_refused(driftgate, sheet):
    write(sheet, [{"sample_id": "s001", "author": "first", "root cause": "other"}])
    done = driftgate("labels", "import", sheet)
    assert (done.status, "holds no labels" in done.err) == (2, True)


@pytest.mark.parametrize("typed", ["12.5", "12,5", "1.25E+01", "１２．５", "12.5 Min"])
def test_minutes_are_read_as_people_type_them(driftgate, database, sheet, typed):
    add_decision(database, decision := Gate().decide(TRACE, []))
    write(sheet, [{"decision_id": decision.id, "outcome": "Confirmed", "minutes": typed}])
    driftgate("labels", "import", sheet)
    assert [outcome.minutes for outcome, _ in all_outcomes(database)] == [12.5]
