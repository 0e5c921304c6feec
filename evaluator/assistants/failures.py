"""Sorts a provider's errors by what should happen next.

Providers agree on neither status codes nor wording, so both are read.
"""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from evaluator.assistants.base import (
    AskError,
    Failure,
    TimedOutError,
    UnreachableError,
    one_line,
)

_LONGEST_MESSAGE = 400


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_LITELLM_PREFIX = re.compile(r"^(?:[\w.]+(?:Error|Exception|Timeout)(?::| -) )+")
_QUOTA = _words(
    r"insufficient[_ ](?:quota|credit|balance|funds)|credit balance|budget has been exceeded"
    r"|billing[_ ]hard[_ ]limit|exceeded your current quota"
)
_BAD_KEY = _words(
    r"api[_ -]?key.{0,30}(?:not valid|invalid|must be set|missing|not set)"
    r"|(?:invalid|incorrect|missing).{0,20}(?:api[_ -]?key|credentials)"
)
_BAD_HEADER = _words(
    r"character detected in headers|(?:illegal|invalid) header (?:name|value)"
    r"|'(?:ascii|latin-1)' codec can't encode"
)
_TOO_LONG = _words(
    r"context[_ ]?(?:length|window|size)|(?:prompt|input|request|string) (?:is )?too (?:long|large)"
    r"|too many (?:input )?tokens|input token count|maximum (?:model|prompt) length"
)
_FILTERED = _words(r"content[_ ]?(?:filter|policy|management)|moderation|flagged|safety")
_UNKNOWN_MODEL = _words(
    r"model[_ ]not[_ ]found|(?:unknown|invalid|no such|not a valid) model"
    r"|model\b.{0,100}(?:does not exist|not found|not exist)"
)
_SCHEMA = _words(
    r"response[_ ]?format|json[_ ]?(?:schema|object|mode)|structured output|invalid schema"
    r"|\btools?\b|tool[_ ](?:choice|call|use)|function[_ ]call|grammar"
)
_PARAMETER = _words(r"temperature|top_p|max_(?:completion_)?tokens|param|unrecognized|argument")
_NO_CONNECTION = _words(r"connection error|cannot connect|connection refused")


@dataclass(frozen=True, slots=True)
class ProviderError:
    """A failed request, whichever exception litellm chose for it."""

    status: int | None
    kind: str
    """The exception's class name, and the provider's error code if it gave one."""
    message: str
    headers: Mapping[str, str]

    @classmethod
    def of(cls, error: Exception, masked_message: str) -> "ProviderError":
        body = getattr(error, "body", None)
        code = body.get("code") or body.get("type") if isinstance(body, dict) else None
        # The words of a traceback, litellm's own or a sample's, would pass for the cause.
        cause = masked_message.partition("Traceback (most recent call last)")[0]
        message = _LITELLM_PREFIX.sub("", one_line(cause))
        return cls(
            getattr(error, "status_code", None),
            f"{type(error).__name__} {code or ''}",
            message[:_LONGEST_MESSAGE],
            getattr(error, "litellm_response_headers", None) or {},
        )

    def says(self, words: re.Pattern[str]) -> bool:
        return bool(words.search(f"{self.kind} {self.message}"))

    @property
    def is_refusal(self) -> bool:
        """The request itself was found wrong, so sending it again would not help."""
        return self.status is not None and 400 <= self.status < 500 and not self._passes

    @property
    def _passes(self) -> bool:
        return self.status in (408, 409, 425, 429, 499)

    @property
    def blames_schema(self) -> bool:
        return self.status in (400, 404, 422, 500, 501) and self.says(_SCHEMA)


def lasting_cause(error: ProviderError, *, has_answered: bool) -> AskError | None:
    """The failure, where the provider names a cause that no retry would cure."""
    # A per-minute limit may also speak of a quota, but then it says when to come back.
    comes_back = error.status == 429 and (retry_after(error.headers) or "retry" in error.message)
    if error.status == 402 or "insufficient_quota" in error.kind:
        return AskError(f"the quota is spent: {error.message}", Failure.QUOTA_SPENT)
    if error.says(_QUOTA) and not comes_back:
        return AskError(f"the quota is spent: {error.message}", Failure.QUOTA_SPENT)
    if error.says(_BAD_HEADER) and not error.headers:
        # The library's message may quote the key, in a form that no mask would match.
        message = "the API key or a header holds a line break or another unsendable character"
        return AskError(f"{message}; copy it again", Failure.BAD_SETUP)
    if error.status == 401 or error.says(_BAD_KEY):
        return AskError(f"the API key is missing or rejected: {error.message}", Failure.BAD_SETUP)
    if error.status == 413 or (error.says(_TOO_LONG) and error.status not in (502, 503, 504)):
        cure = "set --context-tokens to have it trimmed"
        return AskError(f"too long for the model ({cure}): {error.message}", Failure.BAD_SAMPLE)
    if not error.is_refusal:
        return None
    if error.says(_FILTERED):
        return AskError(f"the provider's filter refused it: {error.message}", Failure.BAD_SAMPLE)
    if error.status == 403:
        return AskError(f"the API key is not allowed this: {error.message}", Failure.BAD_SETUP)
    if error.blames_schema:
        return None
    if error.status in (404, 405) or error.says(_UNKNOWN_MODEL):
        return AskError(f"unknown model or endpoint: {error.message}", Failure.BAD_SETUP)
    # Parameters that have worked before are not the cause, whatever the message says.
    if error.says(_PARAMETER) and not has_answered:
        return AskError(f"a parameter was refused: {error.message}", Failure.BAD_SETUP)
    return None


def passing_cause(error: ProviderError) -> AskError:
    """The failure, for an error that is worth another attempt."""
    wait = retry_after(error.headers)
    if error.status == 429:
        return AskError(f"rate limited: {error.message}", Failure.RATE_LIMITED, wait)
    if error.status == 408:
        return TimedOutError(
            f"no reply in time (see --timeout): {error.message}", Failure.TRANSIENT
        )
    if error.says(_NO_CONNECTION):
        return UnreachableError(f"no connection: {error.message}", Failure.TRANSIENT)
    return AskError(f"the request failed: {error.message}", Failure.TRANSIENT, wait)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from a header that gives seconds, milliseconds or a date.

    >>> retry_after({"Retry-After": "3"}), retry_after({"retry-after": "soon"})
    (3.0, None)
    """
    lowered = {name.lower(): value for name, value in headers.items()}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(lowered[name]) * unit
        except (KeyError, ValueError):
            continue
        return max(seconds, 0) if math.isfinite(seconds) else None
    try:
        return max(parsedate_to_datetime(lowered["retry-after"]).timestamp() - time.time(), 0)
    except (KeyError, ValueError):
        return None
