import asyncio
import json
import subprocess
import sys

import pytest

from evaluator import DriftgateError, load_answers, load_cells, run_sweep
from tests.support.records import cart_sample, skeleton, write_lines

MODEL = "python:tests.support.records:answer_the_same"


@pytest.fixture
def crashes(tmp_path):
    return write_lines(tmp_path / "crashes.jsonl", [cart_sample(), cart_sample("new", truth=None)])


def test_a_sweep_comes_back_as_data_frames(crashes):
    name = run_sweep(crashes, model=MODEL, repeats=3)
    cells, answers = load_cells(name), load_answers()
    assert cells["sample_id"].tolist() == ["cart", "new"]
    assert cells["entropy"].tolist() == [0, 0]
    assert cells["correct"].isna().tolist() == [False, True]
    assert cells["rubric_score"].isna().all()
    assert [json.loads(text) for text in answers["response"]] == [skeleton()] * 6


def test_works_inside_a_running_event_loop(crashes, tmp_path):
    async def notebook_cell():
        arms = ["skeleton", "be-consistent"]
        return run_sweep([crashes], model=MODEL, arm=arms, limit=1, db=tmp_path / "other.db")

    cells = load_cells(asyncio.run(notebook_cell()), db=tmp_path / "other.db")
    assert cells["answers"].tolist() == [10, 10]


def test_a_budget_stops_it_loudly_and_the_name_resumes(crashes):
    with pytest.raises(DriftgateError, match="name='night'"):
        run_sweep(crashes, model=MODEL, repeats=2, max_requests=2, name="night")
    run_sweep(crashes, model=MODEL, repeats=2, name="night")
    assert len(load_answers("night")) == 4


@pytest.mark.parametrize(("repeats", "rule"), [(0, "at least 1"), (1001, "at most 1000")])
def test_an_impossible_number_of_repeats_is_refused(crashes, repeats, rule):
    with pytest.raises(DriftgateError, match=rule):
        run_sweep(crashes, model=MODEL, repeats=repeats)


def test_an_interrupt_stops_the_asking_whichever_thread_takes_it(crashes):
    program = f"""
import signal, threading, evaluator

calls, once, noticed = [], threading.Lock(), threading.Event()

def interrupt(*_):
    noticed.set()
    raise KeyboardInterrupt

def ask(sample):
    calls.append(sample)
    if len(calls) >= 3 and once.acquire(blocking=False):
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
    if len(calls) >= 3:
        noticed.wait()
    return {skeleton()!r}

signal.signal(signal.SIGINT, interrupt)
evaluator.run_sweep({str(crashes)!r}, model="python:__main__:ask", repeats=500, name="long")
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert b"interrupted. Resume with name='long'" in run.stderr
    assert len(load_answers("long")) < 1000
