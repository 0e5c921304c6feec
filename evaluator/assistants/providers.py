"""What particular providers must be sent, for repeats that are whole, alike and cheap."""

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
_TAKE_CLAUDE_S_MARK = ("anthropic", "bedrock", "vertex_ai", "azure_ai")


def is_ollama(setup: Setup) -> bool:
    return setup.model.startswith(("ollama/", "ollama_chat/"))


def is_openrouter(setup: Setup) -> bool:
    host = urlsplit(setup.api_base or "").hostname or ""
    return setup.model.startswith("openrouter/") or f".{host}".endswith(".openrouter.ai")


def provider_params(setup: Setup) -> dict[str, Any]:
    """The setup's `params`, with what its provider needs beside them."""
    params, extra = dict(setup.params), {}
    if is_ollama(setup):
        # By default it cuts a long prompt and says nothing, so we state the context and trim to it.
        params.setdefault("num_ctx", setup.context_tokens or _OLLAMA_CONTEXT)
        extra = {"truncate": False, "shift": False}
    if is_openrouter(setup):
        # Or a host that takes no schema or temperature is asked without it.
        routing = sent_param(setup, "provider") or {}
        params.pop("provider", None)
        return params | _with_extra_body(params, provider=routing | {"require_parameters": True})
    return params | _with_extra_body(params, **extra) if extra else params


def _with_extra_body(params: dict[str, Any], **fields: Any) -> dict[str, Any]:
    return {"extra_body": params.get("extra_body", {}) | fields}


def provider_headers(setup: Setup) -> dict[str, str]:
    """A preset may have turned OpenRouter's response cache on."""
    given = _OPENROUTER_CACHE.lower() in map(str.lower, setup.headers)
    return {_OPENROUTER_CACHE: "false"} if is_openrouter(setup) and not given else {}


def limit_names(setup: Setup) -> tuple[str, str]:
    """What to call the limit on a reply's tokens, and what if that is refused.

    litellm goes by the model's name, but an Azure deployment has a name of its own.
    """
    names = "max_tokens", "max_completion_tokens"
    return names[::-1] if setup.model.startswith("azure/") else names


def cache_arguments(setup: Setup, provider: str, prompt: Prompt) -> dict[str, Any]:
    """litellm's arguments that put the whole prompt in the provider's prompt cache."""
    claude = "claude" in setup.model.lower()
    if provider == "anthropic" or (
        claude and (provider in _TAKE_CLAUDE_S_MARK or is_openrouter(setup))
    ):
        *earlier, last = prompt.messages
        content = last["content"]
        *blocks, end = [{"type": "text", "text": content}] if isinstance(content, str) else content
        marked = last | {"content": [*map(dict, blocks), end | _CACHE_MARK]}
        return {"messages": [*map(dict, earlier), marked]}
    if model_facts(setup.model).provider == "openai" and not sent_param(setup, "prompt_cache_key"):
        # It routes by a prompt's opening, which all our prompts share, and by this key.
        return {"prompt_cache_key": digest(prompt.messages)}
    return {}
