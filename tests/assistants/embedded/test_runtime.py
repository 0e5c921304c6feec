"""The real llama.cpp, on a model with random weights."""

import asyncio
import http.client
import json
import threading
from urllib.parse import urlsplit

import pytest

from evaluator.assistants.base import AskError, Failure
from evaluator.assistants.embedded.engine import Engine
from evaluator.assistants.embedded.runtime import EmbeddedAssistant
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample
from evaluator.prompts.build import build_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup
from tests.support.tiny_model import CONTEXT, write_tiny_model

HELLO = Prompt([{"role": "user", "content": "Hello"}])


@pytest.fixture
def tiny(tiny_model):
    def assistant(**changes):
        values = {"name": "tiny", "model": str(tiny_model), "max_tokens": 20}
        return EmbeddedAssistant(Setup(**values | changes))

    return assistant


@pytest.fixture
def chunks(monkeypatch):
    """Everything that llama.cpp streams back."""
    seen, chat = [], Engine.chat

    def spy(engine, request, on_chunk):
        chat(engine, request, lambda chunk: seen.append(chunk) or on_chunk(chunk))

    monkeypatch.setattr(Engine, "chat", spy)
    return seen


@pytest.fixture
def loads(monkeypatch):
    """The arguments of each loading of a model."""
    seen, load = [], Engine.__init__
    monkeypatch.setattr(Engine, "__init__", lambda *given: seen.append(given[1:]) or load(*given))
    return seen


def ask(assistant, count, prompt=HELLO):
    return asyncio.run(assistant.ask(prompt, count))


def texts(assistant, count):
    return [reply.text for reply in ask(assistant, count)]


def test_no_two_repeats_share_a_seed_within_a_call_or_across_calls_and_loads(tiny):
    first = tiny()
    seen = texts(first, 10) + texts(first, 10)
    asyncio.run(first.close())
    seen += texts(tiny(), 10)
    assert len(set(seen)) == 30


def test_temperature_zero_is_greedy(tiny):
    assistant = tiny(temperature=0, max_tokens=4)
    assert len(set(texts(assistant, 10) + texts(assistant, 10))) == 1


def test_a_higher_temperature_spreads_the_first_token(tiny):
    cold, hot = (set(texts(tiny(temperature=t, max_tokens=1), 60)) for t in (0.02, 2.0))
    assert len(cold) <= 5 < 15 <= len(hot)


def test_params_reach_the_sampler(tiny):
    assert len(set(texts(tiny(temperature=2, max_tokens=4, params={"top_k": 1}), 10))) == 1


def test_the_prompt_is_read_once_for_a_whole_batch(tiny, chunks):
    prompt = Prompt([{"role": "user", "content": "abcd" * 200}])
    ask(tiny(), 10, prompt)
    progress = [chunk for chunk in chunks if "prompt_progress" in chunk]
    readers = {
        chunk["choices"][0]["index"]
        for chunk in progress
        if chunk["prompt_progress"]["processed"] < chunk["prompt_progress"]["total"]
    }
    assert readers == {0}


def test_more_repeats_than_slots(tiny):
    assert len(set(texts(tiny(), 23))) == 23


def test_long_replies_make_batches_smaller(tiny):
    assert (tiny().batch_size, tiny(max_tokens=2000).batch_size) == (10, 3)


def test_each_reply_has_its_own_counts_and_finish_reason(tiny):
    schema = {"enum": ["a", "b" * 8, "c" * 50]}
    replies = ask(tiny(temperature=5), 40, Prompt(HELLO.messages, schema))
    # A token a byte, and one more that ends the reply.
    expected = {('"a"', 4, "stop"), ('"bbbbbbbb"', 11, "stop"), ('"' + "c" * 19, 20, "length")}
    seen = {(reply.text, reply.output_tokens, reply.finish_reason) for reply in replies}
    assert len(seen) > 1
    assert seen <= expected
    assert {reply.input_tokens for reply in replies} == {len("^user\nHello$\n^assistant\n")}
    assert {(reply.cost, reply.response_id) for reply in replies} == {(0.0, None)}


def test_provenance_says_what_was_sent(tiny):
    provenance = ask(tiny(params={"top_p": 0.5}), 1)[0].provenance
    assert provenance.model_version.startswith("tiny.gguf@")
    assert (provenance.quantisation, provenance.schema_mode) == ("Q8_0", "prompt")
    assert {"temperature": 0.8, "top_p": 0.5}.items() <= provenance.params_sent.items()


def test_other_weights_under_the_same_name_are_another_version(tiny, tmp_path):
    other = tiny(model=str(write_tiny_model(tmp_path, seed=1)))
    assert ask(other, 1)[0].provenance.model_version != ask(tiny(), 1)[0].provenance.model_version


def test_setups_on_one_model_share_a_copy_until_the_last_is_closed(tiny, loads):
    first, second = tiny(context_tokens=999), tiny(context_tokens=999, temperature=0, max_tokens=5)
    assert not loads
    ask(first, 1)
    ask(second, 1)
    asyncio.run(first.close())
    ask(second, 1)
    assert len(loads) == 1
    asyncio.run(second.close())
    ask(first, 1)
    assert len(loads) == 2


def test_the_thread_count_comes_from_the_environment(tiny, loads, monkeypatch):
    monkeypatch.setenv("DRIFTGATE_THREADS", "3")
    tiny().count_tokens("x")
    assert [threads for *_, threads in loads] == [3]


def test_cancelling_stops_the_generation(tiny, monkeypatch):
    started, cancelled, chat, wanted_to_stop = threading.Event(), threading.Event(), Engine.chat, []

    def held(engine, request, on_chunk):
        def relay(chunk):
            started.set()
            cancelled.wait()
            wanted_to_stop.append(on_chunk(chunk))
            return wanted_to_stop[-1]

        chat(engine, request, relay)

    monkeypatch.setattr(Engine, "chat", held)
    assistant = tiny(max_tokens=200)

    async def cancel_then_ask():
        task = asyncio.create_task(assistant.ask(HELLO, 25))
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.wait([task])
        cancelled.set()
        return await assistant.ask(HELLO, 2)

    assert len(asyncio.run(cancel_then_ask())) == 2
    assert wanted_to_stop[0]
    assert not any(wanted_to_stop[1:])


def test_it_prints_nothing(tiny, capfd):
    assistant = tiny(context_tokens=777)
    ask(assistant, 2)
    asyncio.run(assistant.close())
    assert capfd.readouterr() == ("", "")


def test_its_port_is_on_loopback_and_wants_the_key(tiny_model):
    engine = Engine(tiny_model, 512, 1)
    address = urlsplit(engine._server.listening_address)
    connection = http.client.HTTPConnection(address.netloc)
    connection.request("POST", "/v1/chat/completions", json.dumps({"messages": HELLO.messages}))
    assert (address.hostname, connection.getresponse().status) == ("127.0.0.1", 401)
    connection.close()


def test_the_budget_follows_the_models_own_context(tiny):
    assert CONTEXT - 100 < tiny().prompt_budget() < CONTEXT - 20
    assert tiny(context_tokens=10**5).prompt_budget() == tiny().prompt_budget()
    assert tiny(context_tokens=1000).prompt_budget() < 980
    assert tiny().count_tokens("the") == 2


def test_an_overlong_sample_is_trimmed_to_what_the_model_takes(tiny):
    frames = "".join(f"    at step{n} (/app/node_modules/lib/a.js:{n}:1)\n" for n in range(1, 400))
    sample = Sample(id="long", trace=f"TypeError: bad\n    at mine (/app/x.js:1:1)\n{frames}")
    assistant = tiny()
    prompt = build_prompt(sample, Setup(name="tiny", model="x"), assistant)
    assert "library frames" in prompt.trimmed
    assert ask(assistant, 1, prompt)[0].input_tokens + 20 <= CONTEXT


def test_a_prompt_beyond_the_context_is_the_samples_fault(tiny):
    with pytest.raises(AskError, match="exceeds") as raised:
        ask(tiny(), 2, Prompt([{"role": "user", "content": "x" * (CONTEXT + 1)}]))
    assert raised.value.failure is Failure.BAD_SAMPLE


def test_a_reply_that_fills_the_context_is_refused(tiny):
    with pytest.raises(InputError, match="lower --max-tokens"):
        tiny(max_tokens=CONTEXT).prompt_budget()


def test_a_damaged_file_is_one_clear_error(tiny, tiny_model, tmp_path):
    damaged = tmp_path / "damaged.gguf"
    damaged.write_bytes(tiny_model.read_bytes()[:9000])
    with pytest.raises(InputError, match=r"damaged\.gguf: llama\.cpp cannot load"):
        ask(tiny(model=str(damaged)), 1)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"seed": 1}, "params.seed: unknown key"),
        ({"temprature": 1}, "params.temprature: unknown key"),
        ({"top_k": "many"}, "params.top_k"),
        ({"top_p": 2}, "params.top_p"),
    ],
)
def test_a_bad_param_is_refused_at_once(tiny, params, message):
    with pytest.raises(InputError, match=message):
        tiny(params=params)


@pytest.mark.parametrize("threads", ["0", "two", "-1", "1.5"])
def test_a_bad_thread_count_is_refused(tiny, monkeypatch, threads):
    monkeypatch.setenv("DRIFTGATE_THREADS", threads)
    with pytest.raises(InputError, match="DRIFTGATE_THREADS"):
        tiny()


def test_guidance_can_be_turned_off_and_is_not_sent(tiny):
    unguided = tiny(params={"guided": False})
    assert (tiny().enumerates_evidence, unguided.enumerates_evidence) == (True, False)
    assert "guided" not in ask(unguided, 1)[0].provenance.params_sent


def test_full_prompts_and_long_replies_fit_beside_what_earlier_batches_left(tiny):
    keeps_it_loaded = tiny(context_tokens=1500)
    keeps_it_loaded.prompt_budget()
    for letter, max_tokens in (("a", 512), ("b", 1200), ("c", 512)):
        assistant = tiny(max_tokens=max_tokens, context_tokens=1500)
        messages = [{"role": "user", "content": letter * assistant.prompt_budget()}]
        endless = Prompt(messages, {"type": "string", "pattern": "^[a-c]{2000}$"})
        replies = ask(assistant, assistant.batch_size, endless)
        assert {reply.output_tokens for reply in replies} == {max_tokens}
