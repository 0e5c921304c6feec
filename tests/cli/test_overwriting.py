"""No command replaces the user's work or its own input, and each rewrites its own output."""

import csv
import gzip
import json
from pathlib import Path

import pytest

from evaluator import Gate
from evaluator.common.errors import InputError
from tests.support.records import (
    answer_rows,
    cart_sample,
    import_rows,
    read_lines,
    skeleton,
    write_lines,
)

RELEASES = Path(__file__).parents[1] / "fixtures"
REWRITTEN = [
    "export kept --out out.jsonl",
    "export kept --out out.jsonl.gz",
    "export kept --out out.csv",
    "export kept --out out.parquet",
    "export kept --out out.zip",
    "export kept --training out.jsonl",
    "calibrate kept --setup ours --threshold 0.5 --out out.json",
    "report kept --html out.html",
    "feedback --export out.csv",
    "feedback --export out.jsonl",
    "labels export out.csv",
]


@pytest.fixture
def run(driftgate, db_path, tmp_path, monkeypatch):
    """On the last release's database, which holds answers, labels, decisions and outcomes."""
    db_path.write_bytes(gzip.decompress((RELEASES / "release-0.2.0/driftgate.db.gz").read_bytes()))
    monkeypatch.chdir(tmp_path)
    return lambda line, *more: driftgate(*line.split(), *more)


def refused(outcome, path, content):
    return outcome.status == 2 and path.name in outcome.err and path.read_bytes() == content


@pytest.mark.parametrize("line", [*REWRITTEN, "draw 1 --out out.jsonl"])
def test_only_force_replaces_another_file_and_nothing_replaces_the_database(run, db_path, line):
    out = Path(line.split()[-1])
    for work in (json.dumps(cart_sample()), "sample_id,notes\ncart,ask again", "my notes"):
        out.write_text(work)
        assert refused(run(line), out, work.encode())
    assert run(line, "--force").status == 0
    assert out.read_bytes() != b"my notes"
    assert (run(line).status == 0) == (line in REWRITTEN)
    for link in (out.symlink_to, out.hardlink_to):
        out.unlink()
        link(db_path)
        assert "is an input of this command" in run(f"{line} --force").err


@pytest.mark.parametrize("release", ["release-0.1.0", "release-0.2.0"])
def test_an_earlier_releases_output_is_rewritten(run, release):
    for name, line in [
        ("answers.jsonl.gz", "export kept --out"),
        ("answers.parquet", "export kept --out"),
        ("policy.json", "calibrate kept --setup ours --threshold 0.5 --out"),
    ]:
        Path(name).write_bytes((RELEASES / release / name).read_bytes())
        assert run(f"{line} {name}").status == 0


def test_a_private_export_stays_private_when_it_is_rewritten(run):
    run("export kept --out out.zip")
    Path("out.zip").chmod(0o600)
    assert run("export kept --out out.zip").status == 0
    assert Path("out.zip").stat().st_mode & 0o777 == 0o600


def edit(path, matches, **cells):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    next(row for row in rows if matches(row)).update(cells)
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0] | cells), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    return path.read_bytes()


@pytest.mark.parametrize(
    ("options", "column", "cells"),
    [
        ("--blank", "crash", {"category": "Type Misuse", "locations": "new.py:3"}),
        ("--blank", "crash", {"hypothesis": "A race.", "verdict": "refuted"}),
        ("", "locations", {"locations": "new.py:3"}),
        ("", "category", {"category": ""}),
        ("", "outcome", {"minutes": "77"}),
    ],
)
def test_a_filled_sheet_is_kept_until_it_is_imported(run, options, column, cells):
    sheet = Path("labels.csv")
    run(f"labels export labels.csv {options}")
    filled = edit(sheet, lambda row: row[column], **cells)
    assert refused(run("labels export labels.csv"), sheet, filled)
    assert run("labels import labels.csv --author qa").status == 0
    assert run("labels export labels.csv").status == 0


@pytest.mark.parametrize(
    "cells", [{"notes": "wrong"}, {"verdict": "refuted"}, {"fix_passed": "yes"}]
)
def test_an_export_that_was_annotated_is_kept(run, cells):
    run("export kept --out out.csv")
    annotated = edit(Path("out.csv"), bool, **cells)
    assert refused(run("export kept --out out.csv"), Path("out.csv"), annotated)


def test_own_chats_and_own_held_out_samples_are_kept(run):
    chat = {"messages": [{"role": "system", "content": "Be brief."}]}
    chats = write_lines(Path("t.jsonl"), [chat])
    assert run("export kept --training t.jsonl").status == 2
    assert read_lines(chats) == [chat]
    chats.unlink()
    samples = write_lines(Path("t.held-out.jsonl"), [cart_sample()])
    assert run("export kept --training t.jsonl").status == 2
    assert (read_lines(samples), chats.exists()) == ([cart_sample()], False)


def test_nothing_is_appended_to_a_file_of_another_kind(run, db_path):
    policy = Path("policy")
    run("calibrate kept --setup ours --threshold 0.5 --out policy")
    written = policy.read_bytes()
    assert refused(run("report kept --summary policy"), policy, written)
    assert refused(run("report kept --policy policy --html policy --force"), policy, written)
    assert "would be spoilt" in run(f"report kept --summary {db_path}").err
    for path in (policy, db_path):
        with pytest.raises(InputError, match="is not a log of decisions"):
            Gate(log=path)


def test_an_export_with_verdicts_is_rewritten_unless_one_was_changed(driftgate, tmp_path):
    import_rows(driftgate, tmp_path, answer_rows([skeleton()], verdict=True, fix_passed=False))
    out = tmp_path / "out.csv"
    assert [driftgate("export", "s", "--out", out).status for _ in range(2)] == [0, 0]
    changed = edit(out, lambda row: row["verdict"], verdict="refuted")
    assert refused(driftgate("export", "s", "--out", out), out, changed)
