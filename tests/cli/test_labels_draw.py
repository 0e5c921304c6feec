import csv
import json

import pytest

from evaluator.calibration.draws import stored_draw
from evaluator.crashes.sample import Truth
from evaluator.store.labels import Label, add_label, all_labels
from evaluator.store.sweeps import find_sweep, setup_named
from tests.support.gate import SCRIPTED, Script, cells, reply, rival, store_cells
from tests.support.stand_in_server import StandInServer

HYPOTHESIS = "- The item has no sku."
DRAW = ("labels", "draw", "s", "--count", 8, "--coverage", 0.5)
SUGGEST = ("labels", "suggest", "s", "--judge", SCRIPTED.model)


@pytest.fixture
def made(database):
    """The first 12 of 24 crashes have answers that agree."""
    made = cells(
        (12, [reply(fault_hypothesis=HYPOTHESIS)] * 2, None), (12, [reply(), rival()], None)
    )
    store_cells(database, made)
    return [sample for sample, _ in made]


@pytest.fixture
def fixed(database, made):
    for number, sample in enumerate(made):
        fix = Truth(locations=("cart.js:14",), fix_commit=f"{number:07}", fix_diff="+ sku ?? 0")
        values = dict(fix) | {"fix_message": "Default the sku"}
        add_label(database, Label(sample.crash_key, sample.id, "sample file", "1", **values))


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "sheet.csv"


def read(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def write(sheet, rows):
    with sheet.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def draw_of(database):
    return stored_draw(setup_named(database, find_sweep(database, "s"), None))


def verdicts(*words):
    return Script.play(*({"reason": "r", "verdict": word} for word in words))


def certificate(driftgate, tmp_path, *options):
    driftgate("calibrate", "s", "--out", tmp_path / "policy.json", *options)
    [rung] = json.loads((tmp_path / "policy.json").read_text())["rungs"]
    return rung["claim"], rung["certificate"]


@pytest.mark.parametrize(
    ("claim", "label"),
    [("region", {"locations": "cart.js:14"}), ("hypothesis", {"verdict": "confirmed"})],
)
def test_either_kind_of_label_on_a_draw_certifies(driftgate, made, sheet, tmp_path, claim, label):
    done = driftgate(*DRAW, "--out", sheet)
    assert "shows 12 of 24 bugs (50%). Drew 8" in done.out
    assert "driftgate calibrate s --out policy.json" in done.out
    assert "second try" in done.out
    rows = read(sheet)
    assert [bool(row["hypothesis"]) for row in rows] == [False] * 8 + [True] * 8
    assert {row["sample_id"] for row in rows} < {sample.id for sample in made[:12]}
    write(
        sheet,
        [row | label if bool(row["hypothesis"]) == ("verdict" in label) else row for row in rows],
    )
    assert driftgate("labels", "import", sheet, "--json").json["labels"] == 8
    certified, given = certificate(driftgate, tmp_path)
    assert (certified, given["model_labelled"]) == (claim, 0)
    assert given["max_error"] == pytest.approx(1 - 0.1 ** (1 / 8))


def confirm_hypotheses(driftgate, sheet, count):
    rows = [row | {"verdict": "confirmed"} for row in read(sheet) if row["hypothesis"]]
    write(sheet, rows[:count])
    driftgate("labels", "import", sheet)


def test_verdicts_on_harvested_bugs_certify_the_cause_and_keep_the_places(
    driftgate, fixed, sheet, tmp_path
):
    driftgate(*DRAW, "--out", sheet)
    whole = read(sheet)
    confirm_hypotheses(driftgate, sheet, 7)
    assert "1 of the 8 drawn bugs still need a verdict" in driftgate("calibrate").out
    write(sheet, whole)
    confirm_hypotheses(driftgate, sheet, 8)
    result = driftgate("calibrate", "--out", tmp_path / "p.json", "--json").json
    assert result["max_error"] == pytest.approx(1 - 0.1 ** (1 / 8))
    keys = ("claim", "certified", "labelled", "coverage", "max_error")
    assert [[rung[key] for key in keys] for rung in result["rungs"]] == [
        ["hypothesis", True, 8, 0.5, result["max_error"]],
        ["region", True, 12, 0.5, result["max_error"]],
    ]
    replayed = driftgate("report", "--policy", tmp_path / "p.json", "--json").json["cells"]
    assert [cell["verdict"] for cell in replayed] == ["show"] * 12 + ["locate"] * 12
    assert not driftgate("calibrate", "--max-error", 0.2, "--json").json["certified"]


def test_a_draw_that_is_dropped_halfway_counts_as_a_look(driftgate, fixed, sheet):
    driftgate(*DRAW, "--out", sheet)
    driftgate(*DRAW, "--out", sheet, "--seed", 1)
    confirm_hypotheses(driftgate, sheet, 3)
    driftgate(*DRAW, "--out", sheet, "--seed", 2)
    result = driftgate("calibrate", "--json").json
    assert (result["look"], result["max_error"]) == (2, pytest.approx(1 - 0.05 ** (1 / 8)))


def test_a_drawn_crash_cannot_drop_out_of_the_certificate(driftgate, database, fixed, sheet):
    driftgate(*DRAW, "--out", sheet)
    database.execute("UPDATE cells SET planned = 3, revision = revision + 1 WHERE id <= 12")
    assert "8 of the drawn crashes are now unfinished" in driftgate("calibrate").err


def test_the_commands_that_a_draw_offers_name_its_database(driftgate, made, sheet, db_path):
    assert driftgate(*DRAW, "--out", sheet, "--db", db_path).out.count(f" --db {db_path}\n") == 2


def test_a_draw_is_stored_only_with_its_sheet(driftgate, database, made, sheet):
    sheet.write_text("my notes")
    assert "may hold your work" in driftgate(*DRAW, "--out", sheet).err
    assert driftgate(*DRAW, "--out", sheet / "within.csv").status != 0
    assert "name a .csv file" in driftgate(*DRAW, "--out", "sheet.xlsx").err
    assert (draw_of(database), sheet.read_text()) == (None, "my notes")

    driftgate(*DRAW, "--out", sheet, "--force", "--claim", "region", "--setup", "m")
    first, rows = draw_of(database), read(sheet)
    assert len(rows) == 8
    write(sheet, [row | {"locations": "cart.js:14"} for row in rows])
    assert "may hold your work" in driftgate(*DRAW, "--out", sheet, "--seed", 1).err
    assert draw_of(database) == first
    assert "draw again with --claim hypothesis" in driftgate(*SUGGEST).err
    driftgate("labels", "import", sheet)
    assert "replaces the earlier draw" in " ".join(
        driftgate(*DRAW, "--out", sheet, "--seed", 1).out.split()
    )
    assert draw_of(database).crash_keys != first.crash_keys


def test_a_models_verdicts_are_marked_until_a_person_replaces_them(
    driftgate, fixed, sheet, tmp_path
):
    driftgate(*DRAW, "--out", sheet)
    asked = verdicts(*["confirmed"] * 7, "Cannot tell")
    done = driftgate(*SUGGEST, "--out", sheet, "--setup", "m", "--force")
    assert "7 confirmed, 0 refuted, 1 cannot tell" in done.out
    shown = json.loads(asked[0]["messages"][1]["content"])
    assert (shown["hypothesis"], shown["fix_message"]) == (HYPOTHESIS, "Default the sku")
    assert (shown["fix_diff"], len(asked)) == ("+ sku ?? 0", 8)
    assert certificate(driftgate, tmp_path, "--claim", "hypothesis")[1]["model_labelled"] == 8

    rows = [row for row in read(sheet) if row["verdict"]]
    assert {row["author"] for row in rows} == {f"model-labelled: {SCRIPTED.model}"}
    write(sheet, [row | {"author": ""} for row in rows])
    assert driftgate("labels", "import", sheet, "--json").json["labels"] == 0
    write(sheet, [rows[0] | {"verdict": "refuted"}, rows[1] | {"author": "a"}, *rows[2:]])
    done = driftgate("labels", "import", sheet, "--author", "a")
    assert "People agree with 1 of the 2 model-labelled verdicts" in done.out
    assert "Disputed" not in done.out
    assert certificate(driftgate, tmp_path, "--claim", "hypothesis")[1]["model_labelled"] == 6
    write(sheet, [rows[0] | {"hypothesis": "", "verdict": "", "category": "other"}])
    assert "can only judge a hypothesis" in driftgate("labels", "import", sheet).err


@pytest.mark.parametrize("cap", [("--max-requests", 5), ("--max-cost", 0.55)])
def test_a_cap_holds_across_resumes_and_nothing_is_paid_twice(driftgate, fixed, cap):
    asked, priced = verdicts(*["refuted"] * 24), (*SUGGEST, "--price-request", 0.1, "--json")
    for _ in range(2):
        stopped = driftgate(*priced, *cap)
        assert (stopped.status, len(asked), stopped.json["not_asked"]) == (3, 5, 19)
        assert f"raise {cap[0]}" in stopped.err
    for _ in range(2):
        done = driftgate(*priced).json
        assert (len(asked), done["refuted"], done["cost"]) == (24, 24, 2.4)


def test_a_reply_with_no_verdict_is_no_label_and_is_not_bought_again(driftgate, database, fixed):
    asked = verdicts(*["perhaps"] * 24)
    assert "replies give no verdict" in driftgate(*SUGGEST).err
    assert not any(label.by_model for label in all_labels(database))
    wasted = len(asked)
    assert 3 <= wasted <= 5
    verdicts(*["confirmed"] * 24)
    done = driftgate(*SUGGEST, "--json").json
    assert (done["unreadable"], done["confirmed"]) == (wasted, 24 - wasted)
    assert driftgate(*SUGGEST, "--max-tokens", 900, "--json").json["confirmed"] == 24


def test_a_hosted_judge_gets_its_own_key_and_is_priced_by_its_tokens(
    driftgate, fixed, sheet, monkeypatch
):
    monkeypatch.setenv("JUDGE_KEY", "key-of-the-judge")
    driftgate(*DRAW, "--out", sheet)
    answer = {"reason": "r", "verdict": "refuted"}
    with StandInServer(lambda _: answer, key="key-of-the-judge") as server:
        judge = ("labels", "suggest", "--judge", "openai/stand-in", "--judge-api-base", server.url)
        judge += ("--judge-api-key-env", "JUDGE_KEY", "--timeout", 60, "--max-cost", 5)
        assert "--max-cost cannot be kept" in driftgate(*judge).err
        assert "is for your own assistant" in driftgate(*judge, "--max-request-cost", 1).err
        done = driftgate(*judge, "--price-input", 1, "--price-output", 2, "--json").json
    assert (done["refuted"], server.count) == (8, 8)
    assert 0 < done["cost"] < 0.01


def test_nothing_is_asked_without_a_fix(driftgate, made):
    asked = verdicts()
    assert ("has a fix to compare with" in driftgate(*SUGGEST).err, asked) == (True, [])
    assert "has not been measured" in " ".join(driftgate("labels", "suggest", "--help").out.split())
