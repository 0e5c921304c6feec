import sqlite3
import subprocess
from contextlib import closing

import pytest

from evaluator.common.errors import StoreError
from evaluator.results import cache
from evaluator.store import database as database_module
from evaluator.store import database as migrating
from evaluator.store.database import open_database
from tests.support.records import answer_rows, import_rows, skeleton


@pytest.fixture
def stored(driftgate, tmp_path, db_path):
    import_rows(driftgate, tmp_path, answer_rows([skeleton()] * 3))
    return db_path


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def refused(result, words):
    return result.status == 2 and words in result.err and result.err.count("\n") == 1


def test_is_in_wal_mode_with_a_schema_version(stored):
    assert sql(stored, "PRAGMA journal_mode") == [("wal",)]
    assert sql(stored, "PRAGMA user_version") == [(len(migrating.MIGRATIONS),)]


def test_reading_creates_no_database(driftgate, db_path):
    assert refused(driftgate("report"), "there is no database")
    assert "no sweep yet" in driftgate("list").out
    assert not db_path.exists()


@pytest.mark.parametrize(
    ("statement", "words"),
    [("PRAGMA user_version = 99", "newer driftgate"), ("PRAGMA application_id = 1", "another")],
)
def test_a_newer_or_foreign_database_is_left_untouched(driftgate, stored, statement, words):
    sql(stored, statement)
    before = stored.read_bytes()
    assert refused(driftgate("report"), words)
    assert stored.read_bytes() == before


@pytest.mark.parametrize("intact_bytes", [0, 8192])
def test_a_damaged_database_is_left_untouched(driftgate, stored, intact_bytes):
    content = stored.read_bytes()
    damaged = content[:intact_bytes] + b"\x07" * (len(content) - intact_bytes)
    stored.write_bytes(damaged)
    assert refused(driftgate("report"), "damaged")
    assert stored.read_bytes() == damaged


def test_a_locked_database_is_read_but_not_written(driftgate, stored, monkeypatch):
    monkeypatch.setattr(database_module, "LOCK_TIMEOUT_S", 0.05)
    with closing(sqlite3.connect(stored, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert driftgate("report").status == 0
        assert refused(driftgate("delete", "s"), "locked")
    assert sql(stored, "SELECT count(*) FROM answers") == [(3,)]


def test_a_full_disk_rolls_the_transaction_back(stored):
    def overfill(database):
        with database.transaction():
            database.execute("DELETE FROM answers")
            database.execute("UPDATE sweeps SET settings = ?", ("x" * 1_000_000,))

    with open_database(stored) as database:
        database.execute(f"PRAGMA max_page_count = {database.value('PRAGMA page_count')}")
        with pytest.raises(StoreError, match="full disk"):
            overfill(database)
        assert database.value("SELECT count(*) FROM answers") == 3


@pytest.fixture
def later_migration(stored, tmp_path, monkeypatch):
    path = tmp_path / "9999_later.sql"
    path.write_text("CREATE TABLE later (id INTEGER);\n")
    version = len(migrating.MIGRATIONS)
    monkeypatch.setattr(migrating, "MIGRATIONS", [*migrating.MIGRATIONS, path])
    return path, version, stored.with_name(f"{stored.name}.schema-{version}.backup")


def test_a_migration_backs_up_first(driftgate, stored, later_migration):
    _, version, backup = later_migration
    assert driftgate("report", "--json").json["cells"][0]["answers"] == 3
    assert sql(stored, "PRAGMA user_version") == [(version + 1,)]
    assert sql(backup, "PRAGMA user_version") == [(version,)]
    assert sql(backup, "SELECT count(*) FROM answers") == [(3,)]


def test_without_a_backup_no_migration_starts(driftgate, stored, later_migration):
    _, version, backup = later_migration
    backup.mkdir()
    assert refused(driftgate("report"), "nothing was changed")
    assert sql(stored, "PRAGMA user_version") == [(version,)]


def test_a_failing_migration_leaves_no_half(driftgate, stored, later_migration):
    path, _, _ = later_migration
    path.write_text("DROP TABLE answers;\nNOT SQL;\n")
    assert driftgate("report").status == 2
    assert sql(stored, "SELECT count(*) FROM answers") == [(3,)]


def test_summaries_are_stored_and_rebuilt_when_the_analysis_changes(driftgate, stored, monkeypatch):
    sql(stored, "UPDATE answers SET text = 'no' WHERE repeat = 1")
    assert driftgate("report", "--json").json["setups"][0]["valid"] == 3
    monkeypatch.setattr(cache, "ANALYSIS_VERSION", cache.ANALYSIS_VERSION + 1)
    report = driftgate("report", "--json").json
    assert (report["setups"][0]["valid"], report["cells"][0]["valid"]) == (2, 2)


def test_a_new_folder_keeps_its_database_out_of_git(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    with open_database(tmp_path / "results/driftgate.db", create=True):
        assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path)
