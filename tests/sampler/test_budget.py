"""Caps, limits and estimates. The stand-in reports 100 input and 50 output tokens a request."""

import json
from itertools import pairwise

import pytest

from tests.support.stand_in_server import Completion, Reset, Response, Stall, error, skeleton
from tests.support.sweeps import (
    answer_count,
    cell_sizes,
    query,
    sample_of,
    script_model,
    write_config,
    write_samples,
)

A_CENT_EACH = ("--price-input", 0, "--price-output", 200, "--max-tokens", 50)


def test_max_requests_caps_the_sweep_across_resumes(sweep, serve, db_path):
    server = serve()
    first = sweep(*server.options(), "--max-requests", 7)
    assert (first.status, server.count) == (3, 7)
    assert "raise --max-requests" in first.err
    again = sweep(*server.options(), "--max-requests", 7)
    assert (again.status, server.count) == (3, 7)
    assert "Nothing was asked" in again.err
    assert sweep(*server.options(), "--max-requests", 12).status == 0
    assert (server.count, answer_count(db_path)) == (12, 12)


def test_failed_requests_count(sweep, serve, db_path):
    server = serve(lambda request: error(500) if request.number % 2 == 0 else None)
    assert sweep(*server.options(), "--max-requests", 9).status == 3
    assert (server.count, answer_count(db_path)) == (9, 5)


def test_a_sweep_cut_short_has_whole_cells_evenly_over_setups(sweep, serve, tmp_path, db_path):
    slow, fast = serve(delay_s=0.05), serve()
    config = write_config(
        tmp_path,
        f'[[setup]]\nname = "slow"\nmodel = "openai/x"\napi_base = "{slow.url}"\n'
        f'[[setup]]\nname = "fast"\nmodel = "openai/x"\napi_base = "{fast.url}"\n',
    )
    result = sweep("--config", config, "--max-requests", 22, "--concurrency", 64, samples=6, n=5)
    assert result.status == 3
    sizes = cell_sizes(db_path)
    assert sorted(sizes.values(), reverse=True)[:6] == [5, 5, 5, 5, 2, 0]
    assert {cell for cell, size in sizes.items() if size == 5} == {
        (setup, sample) for setup in ("slow", "fast") for sample in ("s00", "s01")
    }


def test_a_later_cell_does_not_spend_what_an_earlier_one_needs_for_a_retry(sweep, serve, db_path):
    server = serve(lambda request: error(500) if request.number == 2 else None, delay_s=0.1)
    assert sweep(*server.options(), "--max-requests", 6).status == 3
    assert list(cell_sizes(db_path).values()) == [4, 1, 0]


def test_an_unfinished_cell_is_marked_and_kept_out_of_the_means(sweep, serve):
    odd_ones = {"s01": "type_misuse"}
    server = serve(lambda r: skeleton(category=odd_ones.pop(sample_of(r), "input_validation")))
    report = sweep(*server.options(), "--max-requests", 6, "--json").json
    assert [cell["complete"] for cell in report["cells"]] == [True, False, False]
    assert report["cells"][1]["entropy"] == 1
    assert report["setups"][0]["entropy"]["mean"] == 0


def test_max_cost_counts_requests_in_flight_and_earlier_runs(sweep, serve, db_path):
    server = serve(delay_s=0.05)
    capped = (*server.options(), *A_CENT_EACH, "--concurrency", 64)
    result = sweep(*capped, "--max-cost", 0.07)
    assert (result.status, server.count) == (3, 7)
    assert "raise --max-cost" in result.err
    assert (sweep(*capped, "--max-cost", 0.095).status, server.count) == (3, 9)
    assert query(db_path, "SELECT total(cost) FROM answers") == [(pytest.approx(0.09),)]
    assert (sweep(*capped, "--max-cost", 0.12).status, server.count) == (0, 12)


def test_a_listed_model_needs_no_price(sweep, serve, db_path):
    server = serve(lambda _: Completion(skeleton(), usage=(4000, 1000)))
    assert sweep(*server.options("openai/gpt-4o"), "--max-cost", 0.11).status == 3
    [(cost,)] = query(db_path, "SELECT total(cost) FROM answers")
    assert 0.05 < cost <= 0.11


def test_a_cost_cap_without_a_price_is_refused(sweep, serve):
    server = serve()
    result = sweep(*server.options(), "--max-cost", 1)
    assert (result.status, server.count) == (2, 0)
    assert "--price-input" in result.err


def test_a_listed_model_s_cached_tokens_are_priced_in_every_reply(sweep, serve, db_path):
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 1000}}
    choice = {"message": {"role": "assistant", "content": json.dumps(skeleton())}}
    body = json.dumps({"choices": [choice], "usage": usage | {"completion_tokens": 0}})
    sweep(*serve(lambda _: Response(200, body)).options("openai/gpt-4o"), samples=1)
    assert query(db_path, "SELECT DISTINCT cost FROM answers") == [(pytest.approx(0.00125),)]


def test_an_unknown_price_is_not_zero(sweep, serve, db_path):
    sweep(*serve().options())
    assert query(db_path, "SELECT DISTINCT cost FROM answers") == [(None,)]


def test_answers_from_before_the_price_was_given_count(sweep, serve):
    server = serve()
    sweep(*server.options(), "--max-tokens", 50, "--max-requests", 4)
    assert sweep(*server.options(), *A_CENT_EACH, "--max-cost", 0.06).status == 3
    assert server.count == 6


def test_a_reply_without_usage_is_charged_what_was_reserved(sweep, serve, db_path):
    server = serve(lambda _: Completion(skeleton(), usage=None))
    assert sweep(*server.options(), *A_CENT_EACH, "--max-cost", 0.05).status == 3
    assert server.count == 5
    assert query(db_path, "SELECT DISTINCT input_tokens, cost FROM answers") == [(None, None)]


def test_a_refused_request_is_free_but_a_timed_out_one_may_be_billed(sweep, serve, db_path):
    server = serve(lambda request: {2: error(500), 3: Stall()}.get(request.number))
    assert sweep(*server.options(), *A_CENT_EACH, "--timeout", 2, samples=1).status == 0
    assert query(db_path, "SELECT requests, spent FROM setups") == [(6, pytest.approx(0.05))]


def test_an_assistant_s_own_cost_counts(sweep, tmp_path, db_path):
    model = script_model(tmp_path, 'print(json.dumps({"why": "no sku", "bill": {"usd": 0.25}}))')
    config = write_config(
        tmp_path,
        f"[[setup]]\nmodel = '{model}'\n"
        '[setup.answer_map]\nfault_hypothesis = "why"\ncost = "bill.usd"\n',
    )
    assert sweep("--config", config, "--max-cost", 1.1).status == 3
    assert query(db_path, "SELECT count(*), total(cost) FROM answers") == [(4, 1.0)]
    config.write_text(config.read_text().replace("bill.usd", "bill.eur"))
    result = sweep("--config", config, "--max-cost", 1.1, name="wrong path")
    assert (result.status, answer_count(db_path)) == (2, 5)
    assert "answer_map.cost" in result.err


def test_a_price_for_each_request(sweep, tmp_path, db_path):
    model = script_model(tmp_path, "print(json.dumps(answer))")
    assert sweep("--model", model, "--price-request", 0.1, "--max-cost", 0.3).status == 3
    assert answer_count(db_path) == 3


@pytest.mark.parametrize("limit", [("--requests-per-minute", 300), ("--tokens-per-minute", 45000)])
def test_a_model_s_limit_spaces_the_requests_of_all_its_setups(sweep, serve, limit):
    server = serve()
    arms = ("--arm", "skeleton", "--arm", "no-counter")
    sweep(*server.options(), samples=1, n=1, name="warm-up")
    assert sweep(*server.options(), *arms, *limit, samples=1).status == 0
    times = [request.arrived for request in server.requests[1:]]
    # Eight requests are seven gaps of 0.2 s. A late first arrival may hide some of that.
    assert sum(later - earlier for earlier, later in pairwise(times)) > 1


def test_concurrency_is_a_limit_over_all_setups_and_each_begins_alone(sweep, serve):
    server = serve(delay_s=0.1)
    sweep(*server.options("openai/a"), "--model", "openai/b", "--concurrency", 3)
    assert max(request.in_flight for request in server.requests) == 3
    for model in "ab":
        first, second, *_ = (r for r in server.requests if r.body["model"] == model)
        assert second.arrived >= first.arrived + 0.1


def test_a_setup_s_own_concurrency(sweep, serve, tmp_path):
    server = serve(delay_s=0.1)
    text = f'[[setup]]\nmodel = "openai/x"\napi_base = "{server.url}"\nlimits.concurrency = 2'
    sweep("--config", write_config(tmp_path, text))
    assert max(request.in_flight for request in server.requests) == 2


def test_a_dry_run_asks_nothing_and_stores_nothing(sweep, serve, db_path):
    server = serve()
    estimate = sweep(*server.options(), *A_CENT_EACH, "--dry-run", "--json").json
    assert (estimate["requests"], estimate["output_tokens"]) == (12, 600)
    assert estimate["cost"] == pytest.approx(0.12)
    assert (server.count, db_path.exists()) == (0, False)
    sweep(*server.options(), *A_CENT_EACH)
    characters = sum(len(request.text) for request in server.requests)
    assert characters / 4 < estimate["input_tokens"] < characters


def test_a_dry_run_estimates_what_is_left(sweep, serve, db_path):
    server = serve()
    sweep(*server.options(), "--max-requests", 5)
    result = sweep(*server.options(), "--dry-run", n=6)
    assert "13 requests" in result.out
    assert "cost unknown" in result.out
    assert query(db_path, "SELECT DISTINCT planned FROM cells") == [(4,)]


def test_a_dry_run_of_the_default_model_is_free(sweep):
    result = sweep("--dry-run", "--json")
    assert (result.json["requests"], result.json["cost"]) == (12, 0)
    assert "local/SmolLM2-360M-Instruct" in result.err


@pytest.mark.parametrize(
    "unusable",
    [
        Completion("{", finish_reason="error"),
        Completion(None, fields={"choices": []}),
        Completion(None, fields={"choices": None}, usage=None),
        Completion(skeleton(), usage=(-100, -50)),
    ],
    ids=["failed midway", "no choices", "nor usage", "negative counts"],
)
def test_all_that_may_be_billed_counts(sweep, serve, unusable):
    server = serve(lambda request: None if request.number % 2 else unusable)
    result = sweep(*server.options(), *A_CENT_EACH, "--max-cost", 0.1, "--json", samples=5)
    assert (result.status, server.count) == (3, 10)
    known = 0.1 if unusable.usage == (100, 50) else 0.05
    spend = {"requests": 10, "known": known, "reserved": 0.1 - known}
    assert result.json["spend"] == pytest.approx(spend)


def test_the_report_keeps_what_is_known_apart_from_what_is_reserved(sweep, serve):
    faults = {2: Completion("{", finish_reason="error"), 3: Reset(), 4: Reset()}
    server = serve(lambda request: faults.get(request.number))
    text = " ".join(sweep(*server.options(), *A_CENT_EACH, samples=1).out.split())
    assert "cost $0.05" in text
    assert "of which $0.01 was for failed requests or unusable replies" in text
    assert "up to $0.02 for requests" in text


@pytest.mark.parametrize(("cap", "status"), [(0.05, 3), (0.3, 3), (2, 0)])
def test_the_cap_holds_without_max_tokens_and_cuts_no_answer(sweep, serve, db_path, cap, status):
    billed = []

    def long_winded(request):
        wanted = 50 if request.number < 3 else 9000
        billed.append(min(wanted, request.body["max_tokens"]))
        reason = "stop" if billed[-1] == wanted else "length"
        return Completion(skeleton(), reason, usage=(100, billed[-1]))

    price = ("--price-input", 0, "--price-output", 10, "--concurrency", 1)
    assert sweep(*serve(long_winded).options(), *price, "--max-cost", cap).status == status
    assert sum(billed) * 10 / 1e6 <= cap
    assert query(db_path, "SELECT DISTINCT finish_reason FROM answers") == [("stop",)]


def test_a_user_s_own_price_takes_a_cached_rate(sweep, serve, db_path):
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 800}}
    server = serve(lambda _: Completion(skeleton(), usage=None, fields={"usage": usage}))
    assert "give both" in sweep(*server.options(), "--price-cached", 1).err
    sweep(*server.options(), "--price-input", 10, "--price-output", 0, "--price-cached", 1)
    assert query(db_path, "SELECT DISTINCT cost FROM answers") == [(pytest.approx(0.0028),)]


def test_a_dry_run_prices_the_plain_cached_and_batch_ways(sweep, tmp_path):
    samples = write_samples(tmp_path, 1, question="Why? " * 2000)
    arguments = ("--model", "anthropic/claude-sonnet-5", "--dry-run")
    estimate = sweep(*arguments, "--json", samples=samples, n=10).json
    read, written = estimate["input_tokens"] / 1e6, estimate["output_tokens"] / 1e6
    assert estimate["cost"] == pytest.approx(2 * read + 10 * written)
    assert estimate["cached_cost"] == pytest.approx((0.25 + 0.18) * read + 10 * written)
    assert estimate["batch_cost"] == pytest.approx(estimate["cost"] / 2)
    assert "with the prompt cache" in sweep(*arguments, samples=samples).out
