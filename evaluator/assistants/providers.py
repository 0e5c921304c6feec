"""The extra parameters and headers that particular providers need."""

from typing import Any
from urllib.parse import urlsplit

from evaluator.assistants.model_list import model_facts
from evaluator.assistants.pricing import sent_param
from evaluator.common.digest import digest
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup

_OLLAMA_CONTEXT = 8192
_OPENROUTER_CACHE = "X-OpenRouter-Cache"
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_CACHE_MARK_PROVIDERS = ("anthropic", "bedrock", "vertex_ai", "azure_ai")


def is_ollama(setup: Setup) -> bool:
    return setup.model.startswith(("ollama/", "ollama_chat/"))


def is_openrouter(setup: Setup) -> bool:
    host = urlsplit(setup.api_base or "").hostname or ""
    return setup.model.startswith("openrouter/") or f".{host}".endswith(".openrouter.ai")


def provider_params(setup: Setup) -> dict[str, Any]:
    """The setup's `params`, plus those that its provider needs."""
    params = dict(setup.params)
    extra: dict[str, Any] = {}
    if is_ollama(setup):
        # Ollama silently cuts a long prompt, so set the context size and trim to it ourselves.
        params.setdefault("num_ctx", setup.context_tokens or _OLLAMA_CONTEXT)
        extra = {"truncate": False, "shift": False}
    if is_openrouter(setup):
        # Otherwise OpenRouter drops the schema or temperature for a host that does not take it.
        extra = {"provider": (sent_param(setup, "provider") or {}) | {"require_parameters": True}}
        params.pop("provider", None)
    if extra:
        params["extra_body"] = params.get("extra_body", {}) | extra
    return params


def provider_headers(setup: Setup) -> dict[str, str]:
    """A preset may have turned OpenRouter's response cache on."""
    given = _OPENROUTER_CACHE.lower() in map(str.lower, setup.headers)
    return {_OPENROUTER_CACHE: "false"} if is_openrouter(setup) and not given else {}


def limit_names(setup: Setup) -> tuple[str, str]:
    """The parameter name for a reply's token limit, and the name to try if that is refused.

    litellm goes by the model's name, but an Azure deployment has a name of its own.
    """
    names = "max_tokens", "max_completion_tokens"
    return names[::-1] if setup.model.startswith("azure/") else names


def cache_arguments(setup: Setup, provider: str, prompt: Prompt) -> dict[str, Any]:
    """litellm's arguments that put the whole prompt in the provider's prompt cache."""
    claude = "claude" in setup.model.lower()
    if provider == "anthropic" or (
        claude and (provider in _CACHE_MARK_PROVIDERS or is_openrouter(setup))
    ):
        *earlier, last = prompt.messages
        content = last["content"]
        *blocks, end = [{"type": "text", "text": content}] if isinstance(content, str) else content
        marked = last | {"content": [*map(dict, blocks), end | _CACHE_MARK]}
        return {"messages": [*map(dict, earlier), marked]}
    if model_facts(setup.model).provider == "openai" and not sent_param(setup, "prompt_cache_key"):
        # OpenAI routes by this key and by a prompt's opening, which all our prompts share.
        return {"prompt_cache_key": digest(prompt.messages)}
    return {}
