"""Keeps a setup's keys out of everything that is stored or printed."""

import base64
import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from evaluator.common.errors import InputError
from evaluator.common.secrets import is_secret_name, is_secret_variable, variable_secrets
from evaluator.setups.setup import Setup

MASK = "[key]"

_ARGUMENT = re.compile(
    r"(?:--([\w-]+)[= ]|\b(\w+)=|Bearer )"
    r"""(?=["']?(?![./~]|--)[\w.+/=-]{12})"""
)
_SESSION_ID = re.compile(r"session_?id$", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PUBLIC_HEADER = re.compile(
    r"accept|content-type|user-agent|(?:http-)?referer|x-title|x-openrouter-(?:title|cache)"
    r"|(?:anthropic|openai)-(?:beta|version)",
    re.IGNORECASE,
)
# Shorter values are placeholders, such as `EMPTY`, and could be ordinary words of a reply.
_SHORTEST_IN_REPLY = 16
_SHORTEST_IN_ERROR = 6


def without_login(text: str) -> str:
    """
    >>> without_login("--api-base=https://me:pass@host/v1")
    '--api-base=https://[key]@host/v1'
    """
    return re.sub(r"(?<=://)[^/\s]+@", f"{MASK}@", text)


def expanded_headers(setup: Setup) -> dict[str, str]:
    """The setup's headers, with each `${NAME}` read from the environment."""
    return {
        name: _VARIABLE.sub(lambda match: from_environment(match[1]), value)
        for name, value in setup.headers.items()
    }


def literal_key_headers(setup: Setup) -> list[str]:
    """The setup's and its judge's headers that may hold a key itself rather than `${NAME}`."""
    own = [name for name, value in setup.headers.items() if _may_hold_literal_key(name, value)]
    return own + (literal_key_headers(setup.judge) if setup.judge else [])


def _may_hold_literal_key(name: str, value: str) -> bool:
    if _PUBLIC_HEADER.fullmatch(name):
        return False
    literal = _VARIABLE.sub("", value).strip()
    if literal == value.strip() and is_secret_variable(name.replace("-", "_")):
        return bool(literal)
    # What is left may be a scheme such as `Bearer`, a short word or a small number.
    return not re.fullmatch(r"(?:[A-Za-z][a-z_-]{0,11}|\d{1,4})?=?", literal)


def from_environment(variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    # A key pasted in place of its variable's name must not be printed.
    named = variable if re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) else "that holds its key"
    raise InputError(f"the environment variable {named} is not set")


class Masker:
    """Hides the keys that this process could have sent, wherever a provider repeats them."""

    def __init__(self, setup: Setup) -> None:
        variables = [setup.api_key_env or "", *_VARIABLE.findall(" ".join(setup.headers.values()))]
        keys = {os.environ.get(name, "").strip() for name in variables} | _keys_in_environment()
        keys |= _last_words(value for name, value in setup.headers.items() if is_secret_name(name))
        keys |= set(variable_secrets())
        keys |= set(_passwords(setup.headers.values()))
        self._in_replies = _longest_first(keys, _SHORTEST_IN_REPLY)
        self._in_errors = _longest_first(
            keys | _last_words(setup.headers.values()), _SHORTEST_IN_ERROR
        )

    def reply(self, text: str) -> str:
        return _masked(text, self._in_replies)

    def error(self, text: str) -> str:
        return _masked(text, self._in_errors)


def _last_words(header_values: Iterable[str]) -> set[str]:
    return {value.strip().rpartition(" ")[2] for value in header_values}


def _passwords(header_values: Iterable[str]) -> Iterator[str]:
    """The passwords in Basic logins, since a server may echo them decoded."""
    for value in header_values:
        if value.startswith("Basic "):
            with contextlib.suppress(ValueError):
                user, _, password = base64.b64decode(value[6:]).decode().partition(":")
                yield password or user


def _keys_in_environment() -> set[str]:
    """Variables such as `SSH_KEY` hold a path, which a reply may well quote."""
    values = (value.strip() for name, value in os.environ.items() if is_secret_name(name))
    return {value for value in values if not value.startswith(("/", "~", "."))}


def _longest_first(keys: set[str], shortest: int) -> list[str]:
    return sorted((key for key in keys if len(key) >= shortest), key=len, reverse=True)


def _masked(text: str, keys: list[str]) -> str:
    for key in keys:
        text = text.replace(key, MASK)
    return text


def refuse_stored_keys(setup: Setup) -> None:
    """A setup is stored whole, apart from its headers, so nothing else in it may hold a key."""
    hint = "put it in an environment variable, and name that in api_key_env or headers"
    if setup.api_key_env and not re.fullmatch(r"[A-Za-z_]\w{0,63}", setup.api_key_env):
        raise InputError("api_key_env takes the name of an environment variable, not the key")
    for name in _names(setup.params):
        # To a provider or a tracing tool, a session's id only groups requests.
        if is_secret_name(name) and not _SESSION_ID.search(name):
            raise InputError(f"params.{name} would be stored with the sweep: {hint}")
    for field, text in (("api_base", setup.api_base or ""), ("model", setup.model)):
        address = urlsplit(text if text.lower().startswith("http") else "")
        if address.password or any(is_secret_name(name) for name, _ in parse_qsl(address.query)):
            raise InputError(f"{field} holds a key, which would be stored with the sweep: {hint}")
    names = (option or variable for option, variable in _ARGUMENT.findall(setup.model))
    if any(not name or is_secret_name(name) for name in names):  # A bearer token has no name.
        raise InputError(
            "the command holds a key, which would be stored with the sweep: "
            "write it as '$NAME', in single quotes, for the command's shell to expand"
        )
    keys = _longest_first(_keys_in_environment(), _SHORTEST_IN_REPLY)
    for field in ("model", "api_base", "api_key_env", "params"):
        if any(key in str(getattr(setup, field)) for key in keys):
            raise InputError(f"{field} holds a key, which would be stored with the sweep: {hint}")


def _names(params: Mapping[str, Any]) -> Iterator[str]:
    for name, value in params.items():
        yield name
        if isinstance(value, Mapping):
            yield from _names(value)
