"""Which credentials an endpoint may be sent.

litellm and the providers' clients take keys and account ids from the environment, whatever the
endpoint. A provider's key may go only to its own host, or to the base that its variable names.
"""

import os
import re
from collections.abc import Callable
from functools import cache
from urllib.parse import urlsplit

from evaluator.assistants.litellm_library import default_base, hiding
from evaluator.common.errors import InputError
from evaluator.common.secrets import is_secret_variable
from evaluator.setups.keys import expanded_headers, from_environment
from evaluator.setups.setup import Setup

_FAMILIES = {
    "aiohttp_openai": "openai",
    "custom_openai": "openai",
    "text-completion-openai": "openai",
    "anthropic_text": "anthropic",
    "azure_text": "azure",
    "cohere_chat": "cohere",
    "ollama_chat": "ollama",
    "sagemaker_chat": "sagemaker",
    "vertex_ai": "vertexai",
    "vertex_ai_beta": "vertexai",
    "watsonx_text": "watsonx",
}
"""Maps litellm's provider names to the prefix of the provider's environment variables."""

_AZURE = r"[\w.-]+\.(?:openai|cognitiveservices|services\.ai|(?:models|inference)\.ai)\.azure\.com"
_HOSTS = {
    "openai": r"(?:\w+\.)?api\.openai\.com",
    "anthropic": r"api\.anthropic\.com",
    "azure": _AZURE,
    "azure_ai": _AZURE,
    "bedrock": r"bedrock-runtime(?:-fips)?\.[a-z]+(?:-[a-z]+)+-\d\.amazonaws\.com",
    "cohere": r"api\.cohere\.(?:com|ai)",
    "gemini": r"generativelanguage\.googleapis\.com",
    "huggingface": r"router\.huggingface\.co|[\w.-]+\.endpoints\.huggingface\.cloud",
    "ollama": r"ollama\.com",
    "openrouter": r"(?:\w+\.)?openrouter\.ai",
    "vertexai": r"(?:[\w-]+-)?aiplatform\.googleapis\.com",
}
"""The providers' own hosts, where litellm reveals them only by sending a request."""

_BASE_ENDINGS = ("_API_BASE", "_BASE_URL")
_STORED_LOGINS = ("bedrock", "chatgpt", "github_copilot", "oci", "sagemaker", "sap", "vertexai")
"""These sign in from files or the machine's role, which cannot be hidden from litellm."""
_SELF_HOSTED = ("hosted_vllm", "litellm_proxy", "lm_studio", "xinference")
"""Without a base, litellm sends their requests to OpenAI."""
_ACCOUNT = re.compile(r"_(?:ORG|ORGANIZATION|PROJECT|ACCOUNT|WORKSPACE|TENANT)(?:_ID)?$|_HEADERS$")


def credentials(setup: Setup, provider: str) -> tuple[str | None, Callable[[str], bool]]:
    """The key to give litellm, if any, and which variables to hide from it."""
    family = _FAMILIES.get(provider, provider)
    prefix = family.upper().replace("-", "_")
    key = from_environment(setup.api_key_env) if setup.api_key_env else None
    named = [os.environ.get(prefix + ending) for ending in _BASE_ENDINGS]
    if not setup.api_base:
        if family in _SELF_HOSTED and not any(named):
            raise InputError(f"{setup.model} needs its server's address: give --api-base")
    elif not _is_own_base(setup.api_base, provider, family, named):
        if family in _STORED_LOGINS and not (key and family == "bedrock"):
            raise InputError(
                f"{setup.api_base} is not a host of {provider}, and would be sent your login "
                f"there; if you mean that, set {prefix}_API_BASE to the same address"
            )
        return key or _placeholder_key(setup, family), _is_credential
    if family != "openai":
        return key, _is_openai_credential
    # A key read from a file may end in a line break.
    usual = os.environ.get("OPENAI_API_KEY", "").strip()
    return key or usual or ("none" if setup.api_base else None), lambda _: False


def _placeholder_key(setup: Setup, family: str) -> str | None:
    """Most clients insist on a key, and some write it over the setup's own header."""
    headers = {name.lower(): value for name, value in expanded_headers(setup).items()}
    own = headers.get("x-api-key") if family == "anthropic" else None
    return None if family == "ollama" else own or "none"


def _is_own_base(base: str, provider: str, family: str, named: list[str | None]) -> bool:
    if _normalised(base) in (
        _normalised(known) for known in (*named, default_base(provider)) if known
    ):
        return True
    with hiding(lambda name: name.endswith(_BASE_ENDINGS)):
        usual = urlsplit(default_base(provider) or "")
    address = urlsplit(base)
    if address.scheme != "https":
        return False
    host = address.netloc.lower().removesuffix(":443")
    return host == usual.netloc or bool(family in _HOSTS and re.fullmatch(_HOSTS[family], host))


def _normalised(base: str) -> str:
    return base.strip().rstrip("/").removesuffix("/v1")


@cache
def _is_credential(name: str) -> bool:
    return is_secret_variable(name) or bool(_ACCOUNT.search(name))


def _is_openai_credential(name: str) -> bool:
    """Many providers are asked through OpenAI's client, which falls back on these."""
    return (
        name.startswith("OPENAI_") and not name.startswith("OPENAI_LIKE_") and _is_credential(name)
    )
