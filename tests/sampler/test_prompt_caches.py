"""A cell's first request lands before its others leave, and other work fills the wait."""

import threading

import pytest
from anthropic.types import MessageParam

from evaluator.results import cache
from tests.support.batch_stand_in import fits
from tests.support.stand_in_server import PromptCache
from tests.support.sweeps import query, write_samples


@pytest.mark.parametrize("model", ["openai/gpt-5.6-terra", "anthropic/claude-sonnet-5"])
def test_nine_of_ten_repeats_hit(sweep, serve, tmp_path, db_path, monkeypatch, model):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a key")
    prompts = PromptCache()
    server = serve(prompts, delay_s=0.25)
    endpoint = server.url.removesuffix("/v1") if "anthropic" in model else server.url
    samples = write_samples(tmp_path, 4, question="Why? " * 1000)
    arguments = ("--model", model, "--api-base", endpoint, "--concurrency", 4)
    assert sweep(*arguments, samples=samples, n=10).status == 0
    assert (prompts.hits, server.count) == (36, 40)
    assert max(request.in_flight for request in server.requests) == 4
    costs = query(db_path, "SELECT repeat = 1, avg(cost) FROM answers GROUP BY 1 ORDER BY 1")
    assert 0 < 2 * costs[0][1] < costs[1][1]
    if "anthropic" in model:
        fits(MessageParam, server.requests[0].body["messages"][-1])


def test_a_prompt_that_is_asked_once_is_not_marked(sweep, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a key")
    server = serve(PromptCache())
    samples = write_samples(tmp_path, 1, question="Why? " * 1000)
    model = ("--model", "anthropic/claude-sonnet-5", "--api-base", server.url.removesuffix("/v1"))
    assert sweep(*model, samples=samples, n=1).status == 0
    assert "cache_control" not in str(server.requests[0].body)


def test_analysis_holds_no_request_back(sweep, serve, monkeypatch):
    began, all_asked, in_time = threading.Event(), threading.Event(), []
    read_cell = cache.read_cell

    def slowly(*arguments):
        began.set()
        in_time.append(all_asked.wait(20))
        return read_cell(*arguments)

    def respond(request):
        if request.number == 12:
            in_time.append(began.wait(20))
            all_asked.set()

    monkeypatch.setattr(cache, "read_cell", slowly)
    assert sweep(*serve(respond).options(), "--concurrency", 1).status == 0
    assert in_time == [True] * 4
