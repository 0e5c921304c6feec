"""A database that the user may only read. Root gives up its exemption for these tests."""

import ctypes
import os
import re
import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from evaluator.common.errors import StoreError
from evaluator.store.database import MIGRATIONS, open_database
from tests.support.records import answer_rows, import_rows, read_lines, skeleton

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's capabilities")


def back_to_the_first_schema():
    def columns(migrations):
        with closing(sqlite3.connect(":memory:")) as empty:
            empty.executescript("\n".join(one.read_text() for one in migrations))
            query = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
            return set(empty.execute(query))

    first = columns(MIGRATIONS[:1])
    tables = {table for table, _ in first}
    drops = (
        f"ALTER TABLE {table} DROP {column};"
        if table in tables
        else f"DROP TABLE IF EXISTS {table};"
        for table, column in columns(MIGRATIONS) - first
    )
    added = "".join(one.read_text() for one in MIGRATIONS[1:])
    indexes = (f"DROP INDEX {name};" for name in re.findall(r"CREATE INDEX (\w+)", added))
    return "".join([*indexes, *drops]) + "PRAGMA user_version = 1"


CHANGES = {
    "current": "",
    "stale cells": "UPDATE cells SET revision = revision + 1; DELETE FROM cell_summaries",
    "stale setup": "UPDATE setups SET revision = revision + 1, summary = NULL",
    "older analysis": "UPDATE setups SET analysis_version = 3",
    "older schema": back_to_the_first_schema(),
}


def as_reader(action):
    """Capabilities belong to a thread, so one that ends with the action gives them all up."""

    def unprivileged():
        version_3_of_this_thread = (ctypes.c_uint32 * 2)(0x20080522, 0)
        assert ctypes.CDLL(None).capset(version_3_of_this_thread, (ctypes.c_uint32 * 6)()) == 0
        return action()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(unprivileged).result()


@pytest.fixture
def path(driftgate, tmp_path, monkeypatch):
    path = tmp_path / "their results #1" / "theirs.db"
    monkeypatch.setenv("DRIFTGATE_DB", str(path))
    import_rows(driftgate, tmp_path, answer_rows([skeleton(), skeleton(category="other")] * 2))
    return path


@contextmanager
def read_only(path, *, files=True, folder=True):
    def contents():
        return {one.name: one.read_bytes() for one in path.parent.iterdir() if one.is_file()}

    before = contents()
    for name in before if files else ():
        (path.parent / name).chmod(0o444)
    path.parent.chmod(0o555 if folder else 0o755)
    try:
        assert not as_reader(lambda: os.access(path if files else path.parent, os.W_OK))
        yield
        assert contents() == before
    finally:
        path.parent.chmod(0o755)


@pytest.mark.parametrize("locked", [{}, {"files": False}, {"folder": False}], ids=str)
@pytest.mark.parametrize("change", CHANGES)
def test_it_reads_as_a_writable_one_does(driftgate, path, tmp_path, change, locked):
    def read():
        assert driftgate("export", "s", "--out", tmp_path / "out.jsonl").status == 0
        assert driftgate("list").status == 0
        figures = driftgate("report", "--json").json, driftgate("compare", "s", "s", "--json").json
        return figures, read_lines(tmp_path / "out.jsonl")

    expected = read()
    with closing(sqlite3.connect(path)) as owner:
        owner.executescript(CHANGES[change])
    with read_only(path, **locked):
        assert as_reader(read) == expected


@pytest.mark.parametrize("change", ["current", "older schema"])
def test_a_write_is_refused_and_not_lost_in_a_copy(driftgate, path, change):
    with closing(sqlite3.connect(path)) as owner:
        owner.executescript(CHANGES[change])

    def delete():
        with open_database() as database, database.transaction():
            database.execute("DELETE FROM sweeps")

    with read_only(path):
        refused = as_reader(lambda: driftgate("delete", "s"))
        assert (refused.status, "is read-only" in refused.err) == (2, True)
        with pytest.raises(StoreError, match="is read-only"):
            as_reader(delete)


@pytest.mark.parametrize("suffixes", [("", "-wal"), ("", "-wal", "-shm")])
def test_what_is_still_in_the_log_is_read(driftgate, path, tmp_path, suffixes):
    left = tmp_path / "left" / path.name
    left.parent.mkdir()
    with closing(sqlite3.connect(path)) as owner:
        owner.executescript(f"UPDATE answers SET text = 'no'; {CHANGES['stale cells']}")
        for suffix in suffixes:
            shutil.copy(f"{path}{suffix}", left.parent)
    with read_only(left):
        [cell] = as_reader(lambda: driftgate("report", "--json", "--db", left)).json["cells"]
    assert (cell["answers"], cell["valid"]) == (4, 0)


def test_a_write_by_its_owner_during_a_read_is_noticed(path):
    with read_only(path, files=False):
        database = as_reader(open_database)
    with closing(sqlite3.connect(path)) as owner:
        owner.executescript("UPDATE answers SET text = zeroblob(100000)")
    with pytest.raises(StoreError, match="changed while it was read"), database:
        pass


@pytest.mark.parametrize("page", ["models", "samples", "sample", "threshold", "sweeps"])
def test_the_dashboard_shows_it(path, page):
    from dashboard.launch import LaunchOptions
    from tests.support.pages import open_page, text

    with closing(sqlite3.connect(path)) as owner:
        owner.executescript(CHANGES["older analysis"])
    with read_only(path):
        shown = as_reader(lambda: text(open_page(LaunchOptions(path), page)))
    assert shown == text(open_page(LaunchOptions(path), page))


def test_the_copy_is_in_a_folder_that_is_cleared_after_a_kill(path):
    with closing(sqlite3.connect(path)) as owner:
        owner.executescript(CHANGES["older schema"])

    def file_in_use():
        with open_database(path) as database:
            return database.value("SELECT file FROM pragma_database_list")

    with read_only(path):
        assert "/driftgate-scratch-" in as_reader(file_in_use)
