import gzip
import json
import zipfile
from pathlib import Path

import pytest

from evaluator.exchange import bundles
from evaluator.store.database import open_database
from evaluator.store.labels import all_labels
from evaluator.store.samples import load_sample
from tests.support.records import cart_sample, write_lines

ASSISTANT = "python:tests.support.records:answer_the_same"
TRUTH = {"locations": ["cart.js:2"], "fix_commit": "f" * 40, "fix_diff": "-a\n+b"}


@pytest.fixture
def sweep(driftgate, tmp_path):
    samples = [cart_sample(name, commit="c" * 40, truth=TRUTH) for name in "abc"]
    file = write_lines(tmp_path / "samples.jsonl", samples)
    options = ("--model", ASSISTANT, "--categoriser", "none", "--name", "s", "-n", 4, "--json")
    return lambda *more: driftgate("sweep", file, *options, *more)


@pytest.fixture
def bundle(sweep, driftgate, tmp_path):
    assert sweep("--max-requests", 6).status == 3
    assert "Wrote 6 answers" in driftgate("export", "s", "--out", tmp_path / "s.zip").out
    return tmp_path / "s.zip"


def test_an_unfinished_sweep_arrives_as_it_was(bundle, driftgate, database, tmp_path):
    there = tmp_path / "there.db"
    report = driftgate("import", bundle, "--db", there, "--json").json
    assert report == driftgate("report", "s", "--json").json
    assert [cell["answers"] for cell in report["cells"]] == [4, 2, 0]
    assert driftgate("report", "--db", there).out == driftgate("report").out
    with open_database(there) as other:
        assert all_labels(other) == all_labels(database)
        assert all_labels(other)[0].fix_commit == "f" * 40
        assert load_sample(other, 3).commit == "c" * 40


def test_what_is_only_reserved_does_not_arrive_as_spent(bundle, driftgate, database, tmp_path):
    database.execute("UPDATE setups SET spent = 5, reserved = 2")
    driftgate("export", "s", "--out", bundle)
    report = driftgate("import", bundle, "--db", tmp_path / "there.db", "--json").json
    assert report["spend"] == {"requests": 6, "known": 3, "reserved": 2}


def test_rows_of_an_unfinished_sweep_point_to_the_bundle(bundle, sweep, driftgate, tmp_path):
    assert ".zip bundle" in driftgate("export", "s", "--out", tmp_path / "s.jsonl").err
    sweep()
    assert not driftgate("export", "s", "--out", tmp_path / "s.jsonl").err


def test_a_colleague_finishes_it_and_sends_it_back(bundle, sweep, driftgate, tmp_path):
    there = ("--db", tmp_path / "there.db")
    driftgate("import", bundle, *there)
    assert sweep(*there).json["requests_sent"] == 6
    driftgate("export", "s", "--out", bundle, *there)
    back = driftgate("import", bundle, "--json")
    assert "New answers: 6. Already held: 6" in back.err
    assert back.json == driftgate("report", "--json", *there).json


def test_every_sweep_that_the_first_release_stored_travels(driftgate, db_path, tmp_path):
    release = Path(__file__).parents[1] / "fixtures" / "release-0.1.0"
    db_path.write_bytes(gzip.decompress((release / "driftgate.db.gz").read_bytes()))
    with open_database(db_path) as database:
        names = [name for (name,) in database.execute("SELECT name FROM sweeps")]
    assert names
    for name in names:
        driftgate("export", name, "--out", tmp_path / "s.zip")
        there = driftgate("import", tmp_path / "s.zip", "--db", tmp_path / f"{name}.db", "--json")
        assert there.json == driftgate("report", name, "--json").json


def test_another_sweep_of_its_name_is_left_alone(bundle, sweep, driftgate, tmp_path):
    there = ("--db", tmp_path / "there.db")
    sweep(*there)
    assert "give this one a --name" in driftgate("import", bundle, *there).err
    assert driftgate("import", bundle, *there, "--name", "t", "--json").json["sweep"] == "t"
    assert "drop --arm" in driftgate("import", bundle, "--arm", "free-text").err


def test_a_bundles_judge_is_not_run_unless_it_is_named(sweep, driftgate, tmp_path):
    sweep("--judge", ASSISTANT, "--max-requests", 1)
    driftgate("export", "s", "--out", tmp_path / "s.zip")
    driftgate("import", tmp_path / "s.zip", "--db", tmp_path / "there.db")
    assert "name it with --judge" in sweep("--db", tmp_path / "there.db").err


def repack(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (members | change(members)).items():
            if data is not None:
                archive.writestr(name, data)


def in_manifest(**changes):
    return lambda old: {"driftgate.json": json.dumps(json.loads(old["driftgate.json"]) | changes)}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _: {"../x": b""}, "leads outside"),
        (lambda _: {"/x": b""}, "leads outside"),
        (lambda _: {"a\\..\\..\\x": b""}, "leads outside"),
        (lambda _: {"x": bytes(2**21)}, "over the limit of 1 MB"),
        (lambda _: {"x": b""}, "does not belong"),
        (lambda _: {"samples.jsonl": None}, "samples.jsonl is missing"),
        (lambda old: {"cells.jsonl": old["cells.jsonl"].splitlines()[0]}, "has changed"),
        (lambda _: {"driftgate.json": b"[]"}, "is damaged"),
        (in_manifest(format=2), "newer driftgate"),
        (in_manifest(setups=[]), "is damaged"),
    ],
)
def test_a_bad_bundle_stores_nothing(bundle, driftgate, tmp_path, monkeypatch, change, cause):
    monkeypatch.setattr(bundles, "MAX_BUNDLE_BYTES", 2**20)
    repack(bundle, change)
    outcome = driftgate("import", bundle, "--db", tmp_path / "there.db")
    assert (outcome.status, cause in " ".join(outcome.err.split())) == (2, True)
    with open_database(tmp_path / "there.db") as there:
        tables = ("sweeps", "samples", "labels")
        assert not any(there.value(f"SELECT count(*) FROM {table}") for table in tables)


def test_a_flipped_or_missing_byte_is_noticed(bundle, driftgate):
    whole = bundle.read_bytes()
    for damaged in (whole[:-30], whole[:3], b"", whole[:200] + b"?!" + whole[202:]):
        bundle.write_bytes(damaged)
        assert "is damaged" in driftgate("import", bundle, "--name", "t").err
