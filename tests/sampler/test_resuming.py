"""Names, series, extensions and what they refuse."""

import pytest

from evaluator.sampler import options
from tests.support.stand_in_server import error
from tests.support.sweeps import (
    NO_EMBEDDING,
    cell_sizes,
    query,
    resume_arguments,
    write_config,
    write_samples,
)


def setup_names(db_path):
    return [name for (name,) in query(db_path, "SELECT name FROM setups ORDER BY id")]


def test_an_unnamed_sweep_is_always_new(sweep, serve):
    server = serve()
    names = {sweep(*server.options(), "--json", name=None).json["sweep"] for _ in range(2)}
    assert (len(names), server.count) == (2, 24)


def test_the_printed_command_resumes_an_unnamed_sweep(sweep, driftgate, serve, db_path):
    server = serve(lambda r: error(402, "Pay up.") if r.number == 5 else None)
    stopped = sweep(*server.options(), name=None)
    assert stopped.status == 3
    assert driftgate(*resume_arguments(stopped.err)).status == 0
    assert list(cell_sizes(db_path).values()) == [4, 4, 4]


def test_a_run_that_asked_nothing_says_so(sweep, serve):
    server = serve()
    assert "Nothing was asked" not in sweep(*server.options()).err
    again = sweep(*server.options(), "--json")
    assert (again.status, server.count, again.json["requests_sent"]) == (0, 12, 0)
    assert "Nothing was asked" in again.err


def test_the_same_name_extends_with_repeats_samples_and_setups(sweep, serve, db_path):
    server = serve()
    sweep(*server.options(), samples=2, n=2)
    arms = ("--arm", "skeleton", "--arm", "no-counter")
    assert sweep(*server.options(), *arms, samples=3, n=3).status == 0
    assert setup_names(db_path) == ["openai/stand-in", "openai/stand-in no-counter"]
    assert (list(cell_sizes(db_path).values()), server.count) == ([3] * 6, 18)


def test_a_setup_is_found_again_without_its_siblings(sweep, serve, db_path):
    server = serve()
    sweep(*server.options(), "--temperature", 0, "--temperature", 0.7, samples=1, n=1)
    sweep(*server.options(), "--temperature", 0.7, samples=1, n=2)
    assert cell_sizes(db_path) == {
        ("openai/stand-in t=0", "s00"): 1,
        ("openai/stand-in t=0.7", "s00"): 2,
    }


def test_a_new_setup_never_takes_a_stored_one_s_name(sweep, serve, db_path):
    server = serve()
    sweep(*server.options(), "--temperature", 0.7, samples=1, n=1)
    assert sweep(*server.options(), samples=1, n=1).status == 0
    assert setup_names(db_path) == ["openai/stand-in", "openai/stand-in #2"]


def test_a_changed_sample_is_refused(sweep, serve, tmp_path):
    server = serve()
    sweep(*server.options())
    result = sweep(*server.options(), samples=write_samples(tmp_path, question="Why?"), n=9)
    assert (result.status, server.count) == (2, 12)
    assert "s00 has changed (question)" in result.err


def test_a_changed_prompt_is_refused(sweep, serve, tmp_path):
    server, prompt = serve(), tmp_path / "prompt.txt"
    prompt.write_text("Diagnose this. {instructions} {crash}")
    sweep(*server.options(), "--prompt", prompt)
    assert server.requests[0].text.startswith("Diagnose this.")
    prompt.write_text("Please diagnose this. {instructions} {crash}")
    result = sweep(*server.options(), "--prompt", prompt, n=9)
    assert (result.status, server.count) == (2, 12)
    assert "the prompt's template" in result.err


def test_a_changed_token_limit_is_refused(sweep, serve):
    server = serve()
    sweep(*server.options(), "--max-tokens", 100)
    assert "max_tokens was 100, now 200" in sweep(*server.options(), "--max-tokens", 200).err


def test_a_series_resumes_today_and_starts_afresh_tomorrow(sweep, serve, monkeypatch):
    server = serve()

    def nightly(day, *arguments):
        class Clock(options.datetime):
            @classmethod
            def now(cls, tz=None):
                return cls(2030, 1, day, 12)

        monkeypatch.setattr(options, "datetime", Clock)
        return sweep(*server.options(), "--series", "nightly", "--json", *arguments, name=None)

    stopped = nightly(1, "--max-requests", 5)
    assert resume_arguments(stopped.err)[:3] == ["sweep", "--name", "nightly-2030-01-01"]
    assert not {"--series", "nightly"} & set(resume_arguments(stopped.err))
    assert (nightly(1).json["sweep"], server.count) == ("nightly-2030-01-01", 12)
    assert (nightly(2).json["sweep"], server.count) == ("nightly-2030-01-02", 24)


def test_limit_takes_the_same_spread_as_check(sweep, driftgate, serve, tmp_path):
    server = serve()
    limited = sweep(*server.options(), "--limit", 5, "--json", samples=20, n=1).json
    checked = driftgate("check", tmp_path / "samples.jsonl", *server.options(), "--json").json
    for report in (limited, checked):
        assert [cell["sample_id"] for cell in report["cells"]] == [
            "s02",
            "s06",
            "s10",
            "s14",
            "s18",
        ]


@pytest.mark.parametrize(("cutoffs", "pattern"), [("", "stable"), ("jaccard = 1", "surface")])
def test_the_config_sets_the_cut_offs(sweep, serve, tmp_path, cutoffs, pattern):
    text = f'[cutoffs]\n{cutoffs}\n[[setup]]\nmodel = "openai/x"\napi_base = "{serve().url}"'
    report = sweep("--config", write_config(tmp_path, text), "--json", samples=1).json
    assert report["cells"][0]["pattern"] == pattern


def test_a_mistyped_model_leaves_no_unnamed_sweep_behind(sweep, db_path):
    result = sweep("--model", "no-such-model", name=None)
    assert (result.status, result.out) == (2, "")
    [line] = result.err.splitlines()
    assert "unknown model 'no-such-model'" in line
    assert query(db_path, "SELECT name FROM sweeps") == []


def test_a_mistyped_model_does_not_keep_a_named_sweep_incomplete(sweep, serve, db_path):
    server = serve(lambda r: error(404, "No such model.") if r.body["model"] == "typo" else None)
    assert sweep(*server.options("openai/typo")).status == 2
    result = sweep(*server.options(), "--json")
    assert (result.status, result.json["complete"]) == (0, True)
    assert query(db_path, "SELECT name, requests FROM setups") == [("openai/stand-in", 13)]


def test_examples_make_a_new_setup_which_keeps_them(sweep, driftgate, serve, tmp_path, db_path):
    server = serve()

    def confirm(error_text):
        crash = tmp_path / "crash.txt"
        crash.write_text(f"TypeError: {error_text}\n    at totalFor (cart.js:14:22)")
        decision = driftgate("diagnose", crash, *server.options(), *NO_EMBEDDING, "--json").json
        outcome = ("--outcome", "confirmed", "--minutes", 1)
        assert driftgate("feedback", decision["id"], *outcome).status == 0

    sweep(*server.options(), samples=1, n=1)
    assert sweep(*server.options(), "--examples").status == 2
    confirm("the first lesson")
    assert sweep(*server.options(), "--examples", samples=1, n=1).status == 0
    confirm("the second lesson")
    assert sweep(*server.options(), "--examples", samples=2, n=1).status == 0
    assert setup_names(db_path) == ["openai/stand-in", "openai/stand-in examples"]
    assert "the first lesson" in server.requests[-1].text
    assert "the second lesson" not in server.requests[-1].text


def test_require_makes_a_sweep_a_gate(sweep, serve):
    server = serve()
    assert sweep(*server.options(), "--require", "entropy<=0.5").status == 0
    assert sweep(*server.options(), "--require", "entropy>0.5").status == 1
