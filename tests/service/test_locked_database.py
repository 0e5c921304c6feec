"""The service while another program, such as a long import, holds the database's write lock."""

import sqlite3
from contextlib import closing, contextmanager

import pytest

from evaluator.common.errors import StoreError
from evaluator.service.records import Records
from evaluator.store.daily_spend import add_spend, spend_on
from evaluator.store.database import Database, open_database
from evaluator.store.decisions import (
    Outcome,
    add_decision_row,
    add_outcome,
    decision_body,
    find_outcome,
)
from tests.support.gate import TRACE, reply

DAY = "2030-01-01"


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        yield rival


def decide(records, decision_id):
    body = {"id": decision_id, "decided_at": DAY, "setup": "s", "verdict": "show"}
    with records.writing() as database:
        add_decision_row(database, body, "{}")
        add_spend(database, DAY, 1, 0.5)


def test_requests_are_answered_under_the_lock_and_stored_after_it(served, db_path):
    client, body = served(), {"crash": TRACE, "answers": [reply()] * 5}
    before = client.post("/v1/decide", json=body).json()["id"]
    with locked(db_path):
        during = client.post("/v1/decide", json=body).json()["id"]
        statuses = [
            client.post("/v1/feedback", json={"id": one, "outcome": "refuted"}).status_code
            for one in (before, during, "unknown")
        ]
        assert (statuses, client.get("/healthz").status_code) == ([200, 200, 404], 200)
    with open_database(db_path) as database:
        assert decision_body(database, during)
        assert {find_outcome(database, one).outcome for one in (before, during)} == {"refuted"}


def test_services_share_their_spend_under_the_lock(database, db_path):
    with open_database(db_path) as other:
        first, second = Records(database), Records(other)
        decide(first, "a")
        with locked(db_path):
            decide(second, "b")
            decide(first, "c")
            with second.writing() as seen:
                assert spend_on(seen, DAY) == (3, 1.5)
        decide(second, "d")
        assert spend_on(database, DAY) == (4, 2.0)
        assert database.execute("SELECT id FROM decisions ORDER BY rowid").fetchall() == [
            *zip("abcd")
        ]


def test_the_writer_takes_in_what_a_killed_service_left(db_path):
    with open_database(db_path, create=True) as writer, writer.transaction():
        with closing(Database(db_path)) as killed:
            decide(Records(killed), "a")
        assert decision_body(writer, "a") is None
    with closing(sqlite3.connect(db_path)) as copy:
        assert copy.execute("SELECT id FROM decisions").fetchall() == [("a",)]


def test_a_move_that_is_cut_short_loses_and_doubles_nothing(database, db_path):
    records = Records(database)
    with locked(db_path):
        decide(records, "a")
    database.pending().execute(
        "CREATE TEMP TRIGGER cut BEFORE DELETE ON decisions BEGIN SELECT raise(ABORT, 'cut'); END"
    )
    with pytest.raises(StoreError, match="cut"):
        decide(records, "never")
    with open_database(db_path) as reopened:
        assert (spend_on(reopened, DAY), bool(decision_body(reopened, "a"))) == ((1, 0.5), True)


def test_a_pending_outcome_does_not_replace_a_newer_one(database, db_path):
    records = Records(database)
    with open_database(db_path) as other, other.transaction():
        with records.writing("a") as pending:
            add_outcome(pending, Outcome("a", "refuted", "serve", "2030-01-01"))
        add_outcome(other, Outcome("a", "confirmed", "cli", "2030-01-02"))
    assert find_outcome(database, "a").outcome == "confirmed"
