import gzip
import json
import os

import pytest

from evaluator import Gate
from evaluator.common.errors import InputError
from evaluator.exchange.decisions import find_decision, import_decisions, is_decision_log
from evaluator.store.database import open_database
from tests.support.gate import TRACE, reply


@pytest.fixture
def database(db_path):
    with open_database(db_path, create=True) as opened:
        yield opened


@pytest.fixture
def decision():
    return Gate().decide(TRACE, [reply(fault_hypothesis="库存为空")] * 5)


def line(decision, **changes):
    return json.dumps(decision.as_json() | changes) + "\n"


def test_a_rotated_log_is_read_back_whole(database, decision, tmp_path):
    path = tmp_path / "decisions.log.1.gz"
    path.write_bytes(gzip.compress(f"\n{line(decision, added_later=1)}{line(decision)}".encode()))
    assert is_decision_log(path)
    assert import_decisions(database, path) == 1
    assert find_decision(database, decision.id) == decision


@pytest.mark.parametrize("text", ["", "sample_id,model\n", '{"sample_id": "a"}\n', "[1]\n", "3\n"])
def test_answers_are_not_taken_for_a_log(tmp_path, text):
    (tmp_path / "f").write_text(text)
    assert not is_decision_log(tmp_path / "f")


def test_a_line_still_being_written_is_left_out(database, decision, tmp_path, caplog):
    (path := tmp_path / "log").write_text(line(decision) + line(decision)[:50])
    assert import_decisions(database, path) == 1
    assert "line 2 is cut off" in caplog.text


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("oops\n", "line 2 is not valid JSON"),
        ('{"id": "d-1"}\n', "line 2 is not a decision: verdict"),
    ],
)
def test_a_damaged_log_adds_nothing(database, decision, tmp_path, damage, message):
    (path := tmp_path / "log").write_text(line(decision) + damage)
    with pytest.raises(InputError, match=message):
        import_decisions(database, path)
    assert find_decision(database, decision.id) is None


@pytest.mark.parametrize("kept", [1, 12, 200, -1])
def test_a_short_write_is_reported_and_costs_no_other_decision(
    database, tmp_path, monkeypatch, caplog, kept
):
    gate, write = Gate(log=(path := tmp_path / "log")), os.write
    with monkeypatch.context() as full_disk:
        full_disk.setattr(os, "write", lambda descriptor, data: write(descriptor, data[:kept]))
        cut = gate.decide(TRACE, [])
    assert f"The decision {cut.id} was not logged: {path} took only" in caplog.text
    whole = gate.decide(TRACE, [])
    assert json.loads(path.read_text().splitlines()[1])["id"] == whole.id
    assert is_decision_log(path)
    assert import_decisions(database, path) == 1 + (kept == -1)


@pytest.mark.parametrize("kept", [1, 12, 200])
def test_a_decision_glued_to_a_fragment_is_read(database, decision, tmp_path, caplog, kept):
    (path := tmp_path / "log").write_text(line(decision, id="d-cut")[:kept] + line(decision))
    assert is_decision_log(path)
    assert import_decisions(database, path) == 1
    assert find_decision(database, decision.id) == decision
    assert "line 1 is cut off" in caplog.text
