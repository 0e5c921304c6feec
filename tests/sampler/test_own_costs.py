"""What the user's own assistant spends, by its own record, under a cap and when it fails."""

import json

import pytest

import evaluator
from evaluator.common.errors import InputError, StoppedError
from evaluator.setups.setup import Setup
from tests.support.stand_in_server import Response, skeleton
from tests.support.sweeps import (
    NO_EMBEDDING,
    answer_count,
    query,
    script_model,
    write_config,
    write_samples,
)

AGENT = """
with open(__file__ + ".runs", "a") as runs:
    runs.write("run\\n")
    runs.flush()
    number = runs.tell() // 4

def finish(cost, error=None, status=0):
    print(json.dumps({
        "type": "result", "subtype": "success", "is_error": bool(error), "total_cost_usd": cost,
        "result": error or json.dumps(answer), "usage": {"input_tokens": 90, "output_tokens": 9},
    }))
    sys.exit(status)
"""


@pytest.fixture
def agent(tmp_path):
    """A command that prints Claude Code's envelope, and counts its runs."""

    def model(body, name="agent"):
        return script_model(tmp_path, AGENT + body, name)

    model.runs = lambda: sum(len(p.read_text().split()) for p in tmp_path.glob("*.runs"))
    return model


def test_cost_and_tokens_are_counted_with_no_map(sweep, agent, db_path):
    report = sweep("--model", agent("finish(0.25)"), "--json", samples=1, n=2).json
    assert report["spend"] == {"requests": 2, "known": 0.5, "reserved": 0}
    [(text, *usage)] = query(
        db_path, "SELECT DISTINCT text, input_tokens, output_tokens, cost FROM answers"
    )
    assert (json.loads(text)["type"], usage) == ("result", [90, 9, 0.25])


def test_tokens_are_priced_where_the_agent_reports_no_cost(sweep, tmp_path):
    events = [
        {
            "type": "item.completed",
            "item": {"type": "agent_message", "text": json.dumps(skeleton())},
        },
        {"type": "turn.completed", "usage": {"input_tokens": 100_000, "output_tokens": 10_000}},
    ]
    model = script_model(tmp_path, f"for event in {events!r}: print(json.dumps(event))")
    priced = ("--price-input", 2, "--price-output", 10, "--max-cost", 1, "--json")
    assert sweep("--model", model, *priced).json["spend"]["known"] == pytest.approx(0.9)


@pytest.mark.parametrize("price", [(), ("--price-request", 0.01)])
def test_without_a_ceiling_only_the_last_request_passes_the_cap(sweep, agent, price):
    model = agent("finish(0.02 if number == 1 else 1)")
    result = sweep("--model", model, "--max-cost", 0.5, *price, "--json")
    assert (result.status, agent.runs(), result.json["spend"]["known"]) == (3, 2, 1.02)
    assert result.err.count("To go faster, give --max-request-cost") == 1
    assert (sweep("--model", model, "--max-cost", 0.5, *price).status, agent.runs()) == (3, 2)


def test_setups_take_turns_too(sweep, agent):
    models = [word for name in "abc" for word in ("--model", agent("finish(1)", name))]
    assert (sweep(*models, "--max-cost", 0.5).status, agent.runs()) == (3, 1)


def test_a_cap_of_zero_asks_nothing(sweep, agent):
    assert (sweep("--model", agent("finish(1)"), "--max-cost", 0).status, agent.runs()) == (3, 0)


def test_with_a_ceiling_the_cap_holds_and_requests_go_together(sweep, agent):
    # After the first, no run ends until three more have begun.
    wait = "while number > 1 and os.path.getsize(runs.name) < 16: time.sleep(0.01)\n"
    model = agent(wait + "finish(0.01 if number == 1 else 1)")
    result = sweep("--model", model, "--max-cost", 3.5, "--max-request-cost", 1, "--json")
    assert (result.status, agent.runs(), result.json["spend"]["known"]) == (3, 4, 3.01)
    assert "at a time" not in result.err


def test_a_ceiling_that_is_passed_is_no_longer_trusted(sweep, agent):
    model = agent("finish(0.2 if number == 1 else 2)")
    result = sweep("--model", model, "--max-cost", 1.5, "--max-request-cost", 0.1)
    assert (agent.runs(), "over --max-request-cost" in result.err) == (2, True)


def test_a_ceiling_is_no_part_of_a_setup(sweep, agent):
    setup = Setup(name="a", model="cmd:a")
    assert setup.model_copy(update={"max_request_cost": 1}).identity() == setup.identity()
    model = agent("finish(0.1)")
    sweep("--model", model, samples=1, n=1)
    assert sweep("--model", model, "--max-request-cost", 1, samples=1, n=2).status == 0
    assert agent.runs() == 2


def test_a_ceiling_is_refused_for_a_hosted_model(sweep, tmp_path):
    assert "--max-tokens" in sweep("--model", "openai/x", "--max-request-cost", 1, "--dry-run").err
    config = write_config(tmp_path, '[[setup]]\nmodel = "openai/x"\nmax_request_cost = 1')
    assert "your own assistant" in sweep("--config", config, "--dry-run").err


@pytest.mark.parametrize("status", [0, 1, 75])
def test_a_failed_run_is_billed_what_it_reports(sweep, agent, db_path, status):
    model = agent(f"finish(0.4, 'Something broke', {status})")
    for _ in range(2):
        result = sweep("--model", model, "--max-cost", 1, "--json")
        assert (result.status, agent.runs(), answer_count(db_path)) == (3, 2, 0)
        assert result.json["spend"] == {"requests": 2, "known": 0.8, "reserved": 0}
    assert "failed requests cost $0.80" in result.err


def test_a_failed_run_s_cost_is_read_by_the_map(sweep, agent, tmp_path):
    model = agent("print(json.dumps({'usd': 0.4})); print('no', file=sys.stderr); sys.exit(1)")
    config = write_config(tmp_path, f"[[setup]]\nmodel = '{model}'\nanswer_map.cost = 'usd'")
    spend = sweep("--config", config, "--max-cost", 1, "--json").json["spend"]
    assert spend == {"requests": 2, "known": 0.8, "reserved": 0}


def test_the_report_s_cost_includes_failed_runs(sweep, agent):
    model = agent("finish(0.25, 'Something broke' if number == 1 else None)")
    assert "cost $0.75" in " ".join(sweep("--model", model, samples=1, n=2).out.split())


@pytest.mark.parametrize("failing", ["sys.exit(1)", "sys.exit(75)", "pass", "time.sleep(60)"])
def test_a_failed_run_of_unknown_cost_counts_as_the_ceiling(sweep, agent, failing):
    capped = ("--max-cost", 1, "--max-request-cost", 0.4, "--timeout", 0.3, "--json")
    for _ in range(2):
        result = sweep("--model", agent(failing), *capped)
        assert result.status == 3
        assert result.json["spend"] == {"requests": 2, "known": 0, "reserved": 0.8}


@pytest.mark.parametrize(
    ("body", "runs"),
    [("sys.exit(1)", 1), ("print(json.dumps(answer))", 1), ("time.sleep(60 * (number > 1))", 2)],
)
def test_a_run_that_nothing_can_price_stops_a_capped_sweep(sweep, agent, body, runs):
    model = agent(body + ("; finish(0.01)" if runs > 1 else ""))
    result = sweep("--model", model, "--max-cost", 1, "--timeout", 2)
    assert (result.status, agent.runs()) == (2, runs)
    assert "--max-cost cannot be kept" in result.err
    assert "give --max-request-cost" in result.err


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ("Credit balance is too low", 3),
        ("You've hit your limit · resets 3pm", 3),
        ("You've hit your usage limit. Try again later.", 3),
        ("The usage limit has been reached", 3),
        ("Your access token could not be refreshed. Please log out and sign in again.", 2),
        ("Not logged in · Please run /login", 2),
        ("unexpected status 401 Unauthorized: Missing bearer in header", 2),
        ("Please set an Auth method in your settings.json", 2),
    ],
)
def test_no_credit_or_no_login_stops_at_once(sweep, agent, db_path, error, status):
    result = sweep("--model", agent(f"finish(0, {error!r})"))
    assert (result.status, agent.runs(), answer_count(db_path)) == (status, 1, 0)
    assert error in result.err


def test_a_price_for_tokens_does_not_price_a_run_that_reports_none(sweep, agent):
    priced = ("--price-input", 2, "--price-output", 10, "--max-cost", 1)
    assert (sweep("--model", agent("sys.exit(1)"), *priced).status, agent.runs()) == (2, 1)


def test_an_agent_s_rate_limit_is_waited_out(sweep, agent):
    model = agent("finish(0, 'API Error: 429 Too many requests' if number < 5 else None)")
    assert (sweep("--model", model, samples=1, n=1).status, agent.runs()) == (0, 5)


def test_an_endpoint_is_billed_unless_it_turned_the_request_away(sweep, serve):
    failed = {"type": "result", "is_error": True, "result": "Broke", "total_cost_usd": 0.25}
    faults = {
        1: Response(503, "busy"),
        2: Response(504, "late"),
        3: Response(200, json.dumps(failed)),
    }
    server = serve(lambda request: faults.get(request.number) or Response(500, "no"))
    model = f"{server.url}/chat/completions"
    report = sweep("--model", model, "--max-request-cost", 1, "--max-requests", 3, "--json").json
    assert report["spend"] == {"requests": 3, "known": 0.25, "reserved": 1}


def test_an_own_judge_keeps_to_the_cap(sweep, agent, tmp_path):
    judging = ("--judge", agent("finish(1)", "judge"), "--categoriser", "judge")
    capped = ("--max-cost", 4.5, "--max-request-cost", 1, "--json")
    result = sweep("--model", agent("print(json.dumps(answer))"), *judging, *capped, samples=1, n=3)
    assert result.status == 3
    assert result.json["spend"] == {"requests": 4, "known": 1, "reserved": 3}


def test_the_check_and_the_library_take_a_ceiling(driftgate, agent, tmp_path, db_path):
    samples, model = write_samples(tmp_path), agent("print(json.dumps(answer))")
    capped = ("--max-cost", 1, "--max-request-cost", 0.4, *NO_EMBEDDING)
    assert (driftgate("check", samples, "--model", model, *capped).status, agent.runs()) == (3, 2)
    config = write_config(tmp_path, f"[[setup]]\nmodel = '{model}'")
    with pytest.raises(StoppedError, match="raise --max-cost"):
        evaluator.run_sweep(samples, config=config, max_cost=1, max_request_cost=0.4, db=db_path)
    assert agent.runs() == 4
    with pytest.raises(InputError, match="max_request_cost"):
        evaluator.run_sweep(samples, config=config, max_request_cost=float("nan"), db=db_path)


def test_a_judge_s_envelope_is_read_for_its_final_message(sweep, agent, db_path):
    judge = agent("answer = {'category': 'async_handling'}; finish(0.1)", "judge")
    model = agent("print('The cause is that the item has no sku.')")
    judging = ("--judge", judge, "--categoriser", "judge", "--arm", "free-text", "--json")
    assert sweep("--model", model, *judging, samples=1, n=1).json["spend"]["known"] == 0.2
    [(said,)] = query(db_path, "SELECT json_extract(followups, '$.judge_category') FROM answers")
    assert json.loads(said) == {"category": "async_handling"}
