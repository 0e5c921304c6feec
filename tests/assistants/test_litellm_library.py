"""The private parts of litellm that we use. Run these before raising its version's bound."""

import asyncio

import pytest

from evaluator.assistants import litellm_library
from evaluator.assistants.litellm_library import (
    Exchange,
    WireRecorder,
    load_litellm,
    unlogged,
)
from evaluator.assistants.model_list import model_facts
from evaluator.setups.keys import Masker
from evaluator.setups.setup import Setup

MODEL = "openai/gpt-4o"


def complete(server, **arguments):
    messages = [{"role": "user", "content": "Why?"}]

    async def call():
        with unlogged():
            return await load_litellm().acompletion(
                MODEL, messages, api_base=server.url, api_key="none", **arguments
            )

    return asyncio.run(call())


def test_the_price_file_says_what_the_public_list_does():
    listed, facts = load_litellm().model_cost["gpt-4o"], model_facts(MODEL)
    assert facts.price().input_per_million == listed["input_cost_per_token"] * 1e6 > 0
    assert facts.price().output_per_million == listed["output_cost_per_token"] * 1e6 > 0
    assert (facts.input_tokens, facts.takes_images) == (listed["max_input_tokens"], True)


def test_a_logger_is_shown_the_request_s_body(serve):
    server, sent = serve(), WireRecorder(Masker(Setup(name="m", model=MODEL)))
    exchange = Exchange(priced=True, sent=sent)
    complete(server, temperature=0.3, logger_fn=exchange)
    assert (exchange.began, exchange.body["usage"]["prompt_tokens"]) == (True, 100)
    assert sent.params == {"model": "gpt-4o", "temperature": 0.3}
    assert sent.endpoint.startswith(server.url)


def test_a_reply_is_priced_unless_it_is_marked_as_a_cache_hit(serve):
    server, price = serve(), model_facts(MODEL).price()
    priced = complete(server)
    read, written = priced.usage.prompt_tokens, priced.usage.completion_tokens
    cost = (read * price.input_per_million + written * price.output_per_million) / 1e6
    assert priced.hidden_params["response_cost"] == pytest.approx(cost)
    for _ in range(2):
        unpriced = complete(server, logger_fn=Exchange(priced=False))
        assert not unpriced.hidden_params["response_cost"]
    assert server.count == 3


def test_the_flag_that_spares_logging_is_the_one_that_litellm_reads():
    flag = load_litellm().utils.is_internal_call
    assert litellm_library._internal_call_flag() is flag
    with unlogged():
        assert flag.get()


@pytest.mark.parametrize(
    ("model", "path"),
    [
        (MODEL, "/chat/completions"),
        ("openai/gpt-5.5-pro", "/responses"),
        ("anthropic/x", "/messages"),
    ],
)
def test_a_request_can_be_had_without_being_sent(serve, model, path):
    server, messages = serve(), [{"role": "user", "content": "Why?"}]
    arguments = {"model": model, "messages": messages, "api_base": server.url, "api_key": "a key"}
    request = litellm_library.unsent_request(arguments)
    assert request.address.startswith(server.url)
    assert request.address.endswith(path)
    assert ("Why?" in str(request.body), "a key" in str(request.headers)) == (True, True)
    assert server.count == 0
