"""Where keys and account ids go, and the finish reasons that litellm would lose."""

import asyncio
import json
import os

import pytest

from evaluator.assistants.base import AskError, CostOptions
from evaluator.assistants.batched import BatchedAssistant
from evaluator.assistants.credentials import credentials
from evaluator.assistants.hosted import HostedAssistant
from evaluator.common.errors import InputError
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup
from tests.support.stand_in_server import Completion, Response, error

PROMPT = Prompt(messages=[{"role": "user", "content": "Why?"}], schema=None)
PROVIDERS = """openai anthropic azure gemini groq mistral openrouter ollama_chat cohere_chat
    hosted_vllm deepinfra xai"""
VARIABLES = """OPENAI_API_KEY OPENAI_ORG_ID OPENAI_ORGANIZATION OPENAI_PROJECT_ID OPENAI_ADMIN_KEY
    ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN AZURE_API_KEY AZURE_AD_TOKEN AZURE_OPENAI_AD_TOKEN
    GEMINI_API_KEY GROQ_API_KEY MISTRAL_API_KEY OPENROUTER_API_KEY OLLAMA_API_KEY COHERE_API_KEY
    HOSTED_VLLM_API_KEY DEEPINFRA_API_KEY XAI_API_KEY"""


@pytest.fixture(autouse=True)
def made_up_keys(serve, monkeypatch):
    for name in [name for name in os.environ if name.endswith(("_API_BASE", "_BASE_URL"))]:
        monkeypatch.delenv(name)
    for name in VARIABLES.split():
        monkeypatch.setenv(name, f"made-up-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team-Key: made-up-header")


def setup(model, **values):
    return Setup(name="m", model=model, **values)


def ask(model, **values):
    return asyncio.run(HostedAssistant(setup(model, **values)).ask(PROMPT))[0]


@pytest.mark.parametrize("provider", PROVIDERS.split())
def test_another_host_gets_no_default_key_and_its_401_says_so(serve, provider):
    server = serve(lambda _: error(401, "Who are you?"))
    with pytest.raises(AskError, match="name the key's variable with --api-key-env"):
        ask(f"{provider}/m", api_base=server.url)
    assert server.requests
    assert "made-up" not in repr(server.requests)
    assert os.environ["OPENAI_ORG_ID"] == "made-up-OPENAI_ORG_ID"


def test_a_named_key_goes_there_alone(serve):
    server = serve(key="made-up-GROQ_API_KEY")
    ask("openai/m", api_base=server.url, api_key_env="GROQ_API_KEY")
    assert repr(server.requests).count("made-up") == 1


def test_a_key_in_a_header_is_not_replaced(serve):
    for model, header in (("openai/m", "Authorization"), ("anthropic/m", "x-api-key")):
        server = serve(lambda _: error(401))
        with pytest.raises(AskError):
            ask(model, api_base=server.url, headers={header: "mine"})
        assert server.requests[0].headers[header.lower()] == "mine"


@pytest.mark.parametrize("is_repeated", [False, True])
def test_the_base_in_the_provider_s_variable_gets_its_key_and_ids(serve, monkeypatch, is_repeated):
    own, other = serve(key="made-up-OPENAI_API_KEY"), serve()
    monkeypatch.setenv("OPENAI_BASE_URL", own.url)
    bases = (f"{own.url}/" if is_repeated else None, other.url)

    async def together():
        assistants = [HostedAssistant(setup("openai/m", api_base=base)) for base in bases]
        await asyncio.gather(*(one.ask(PROMPT) for one in assistants * 2))

    asyncio.run(together())
    assert {one.headers["openai-project"] for one in own.requests} == {"made-up-OPENAI_PROJECT_ID"}
    assert (other.count, "made-up" in repr(other.requests)) == (2, False)


def test_one_provider_never_gets_another_s_key(serve, monkeypatch):
    server = serve()
    monkeypatch.setenv("DEEPINFRA_API_BASE", server.url)
    ask("deepinfra/m")
    assert server.requests[0].headers["authorization"] == "Bearer made-up-DEEPINFRA_API_KEY"
    monkeypatch.delenv("DEEPINFRA_API_KEY")
    with pytest.raises(AskError, match="key is missing"):
        ask("deepinfra/m")
    assert "made-up-OPENAI" not in repr(server.requests)


@pytest.mark.parametrize("model", ["openai/gpt-4o", "anthropic/claude-sonnet-4-5"])
def test_a_batch_follows_the_same_rule(serve, model):
    assistant = BatchedAssistant(setup(model, api_base=serve().url))
    assistant.write(PROMPT, CostOptions())
    assert "made-up" not in repr(assistant.api.headers)


def test_a_judge_gets_its_own_key_and_the_model_does_not(serve, sweep, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "only-for-the-judge")
    model, judge = serve(lambda _: "It is null."), serve()
    judging = ("--judge", "openai/judge", "--judge-api-base", judge.url, "--arm", "free-text")
    sweep(*model.options(), *judging, "--judge-api-key-env", "JUDGE_KEY", samples=1, n=2)
    assert "only-for-the-judge" in repr(judge.requests)
    assert "only-for-the-judge" not in repr(model.requests)


def test_a_judge_and_a_probe_follow_the_same_rule(serve, sweep, driftgate):
    model, judge = serve(lambda _: "It is null."), serve()
    judging = ("--judge", "openai/judge", "--judge-api-base", judge.url, "--arm", "free-text")
    sweep(*model.options(), *judging, samples=1, n=2)
    asked = model.count
    driftgate("probe", *model.options())
    assert (judge.count > 0, model.count > asked) == (True, True)
    assert "made-up" not in repr(model.requests + judge.requests)


@pytest.mark.parametrize(
    ("provider", "base", "is_own"),
    [
        ("openai", "https://api.openai.com/v1", True),
        ("openai", "https://eu.api.openai.com/v1", True),
        ("openai", "http://api.openai.com/v1", False),
        ("openai", "https://api.openai.com.example.test/v1", False),
        ("openai", "https://api.anthropic.com", False),
        ("groq", "https://api.groq.com/openai/v2", True),
        ("azure", "https://shop.openai.azure.com", True),
        ("anthropic", "https://gateway.test/ours/v1", True),
        ("anthropic", "https://gateway.test/theirs", False),
    ],
)
def test_which_bases_are_the_provider_s(monkeypatch, provider, base, is_own):
    """Nothing is sent."""
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://gateway.test/ours")
    key, is_hidden = credentials(setup(f"{provider}/m", api_base=base), provider)
    assert (key != "none", is_hidden(f"{provider.upper()}_API_KEY")) == (is_own, not is_own)


def test_what_cannot_be_sent_safely_is_refused(serve):
    with pytest.raises(InputError, match="set VERTEXAI_API_BASE"):
        credentials(setup("vertex_ai/m", api_base=serve().url), "vertex_ai")
    with pytest.raises(InputError, match="give --api-base"):
        credentials(setup("hosted_vllm/m"), "hosted_vllm")


def anthropic_reply(reason):
    message = {"id": "m", "role": "assistant", "model": "m", "stop_reason": reason}
    message |= {"content": [{"type": "text", "text": "{}"}]}
    return Response(200, json.dumps(message | {"usage": {"input_tokens": 9, "output_tokens": 2}}))


def ollama_reply(reason):
    message = {"message": {"role": "assistant", "content": "{}"}, "done_reason": reason}
    return Response(200, json.dumps(message | {"prompt_eval_count": 9, "eval_count": 2}))


@pytest.mark.parametrize(
    ("provider", "reply", "stored"),
    [
        ("anthropic", anthropic_reply("schema_enforcement_failed"), "schema_enforcement_failed"),
        ("anthropic", anthropic_reply("end_turn"), "stop"),
        ("anthropic", anthropic_reply("max_tokens"), "length"),
        ("ollama_chat", ollama_reply("unload"), "unload"),
        ("hosted_vllm", Completion("{}", "repetition"), "repetition"),
        ("openrouter", Completion("{}", "repetition"), "repetition"),
        ("openai", Completion("{}", "repetition"), "repetition"),
    ],
)
def test_a_finish_reason_that_litellm_does_not_know_is_kept(serve, provider, reply, stored):
    assert ask(f"{provider}/m", api_base=serve(lambda _: reply).url).finish_reason == stored
