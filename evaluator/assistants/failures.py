"""Classifies a provider's errors by what should happen next: retry, skip the sample or stop.

The first matching rule in `RULES` decides. Error codes come before HTTP statuses, since one status
has several causes. Message text comes last, since a message may quote the crash.
"""

import json
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from evaluator.assistants.base import (
    AskError,
    Failure,
    TimedOutError,
    UnreachableError,
    one_line,
)

_LONGEST_MESSAGE = 400
_CODE_FIELDS = ("code", "type", "status", "error_code", "reason", "quotaId")
_NESTING_FIELDS = ("error", "details", "violations", "innererror", "metadata", "raw", "message")
_TRANSIENT_STATUSES = (408, 409, 425, 429, 498, 499)
_ABANDONED_STATUSES = (408, 499, 504, 524)
"""A client or gateway timed out, so the model may have finished and been billed."""


def _pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_LITELLM_PREFIX = re.compile(r"^(?:[\w.]+(?:Error|Exception|Timeout)(?::| -) )+")
_LITELLM_ADVICE = _pattern(r"(?:[^.]|\.(?! ))*(?:drop_params|allowed_openai_params).*")
_RETRY_DELAY = _pattern(r"""(?:retryDelay\W{1,12}|retry in )(\d+(?:\.\d+)?)s\b""")
_NO_ALLOWANCE = re.compile(r"\blimit: 0\b")
_SCHEMA = _pattern(
    r"response[_ ]?format|json[_ ]?(?:schema|object|mode)|structured output|invalid schema"
    r"|\btools?\b|tool[_ ](?:choice|call|use)|function[_ ]call|grammar"
    r"|no endpoints found that can handle|output_(?:config\.)?format"
)
_LIMIT = _pattern(r"max_?(?:completion_|output_?|new_)?tokens")
_OTHER_LIMIT_NAME = _pattern(
    r"(?=.*max_completion_tokens).*(?:unsupported|not supported|unrecognized|unknown|extra)"
)
_TOO_MANY_TOKENS = _pattern(
    r"(?=.*token).*(?:too (?:large|long|high)|maximum|exceed|at most|less than|range|context|<=)"
)
_NEVER_CONNECTED = re.compile(r"^Connect(?:Error|Timeout)|Connector|ConnectionRefused|gaierror")
_NO_CONNECTION = _pattern(r"connection error|cannot connect|connection refused")


@dataclass(frozen=True, slots=True)
class ProviderError:
    """A failed request, as the provider described it."""

    status: int | None
    kind: str
    """The codes in the body, `param:NAME` for a parameter that it blames, and `limit:0`."""
    message: str
    headers: Mapping[str, str]
    retry_delay_s: float | None = None
    """A wait that the body asks for."""
    exception: str = ""
    """The name of litellm's exception, which litellm picks from the message's text."""

    @classmethod
    def of_response(
        cls, status: int | None, masked_body: str, headers: Mapping[str, str], exception: str = ""
    ) -> "ProviderError":
        parts = list(_parts(masked_body))
        codes = [part.get(name) for part in parts for name in _CODE_FIELDS]
        codes += [f"param:{part['param']}" for part in parts if part.get("param")]
        codes += ["limit:0"] if _NO_ALLOWANCE.search(masked_body) else []
        values = [part.get(name) for part in parts for name in ("message", "error", "raw")]
        texts = [text for text in values if isinstance(text, str) and not any(_parts(text))]
        # Cut off any traceback, litellm's or a sample's, since its text could match a rule.
        cause = (" ".join(texts) or masked_body).partition("Traceback (most recent call last)")[0]
        message = _LITELLM_PREFIX.sub("", one_line(cause[: 4 * _LONGEST_MESSAGE]))
        delay = _RETRY_DELAY.search(masked_body)
        return cls(
            status,
            " ".join(code for code in codes if isinstance(code, str)),
            _LITELLM_ADVICE.sub("", message[:_LONGEST_MESSAGE]).strip(),
            headers,
            float(delay[1]) if delay else None,
            exception,
        )

    @classmethod
    def of(cls, error: Exception, mask: Callable[[str], str]) -> "ProviderError":
        """Prefer the HTTP response, since litellm rewrites the status to suit the message."""
        headers = getattr(error, "litellm_response_headers", None) or {}
        status, body = getattr(error, "status_code", None), str(error)
        if (response := _error_response(error)) is not None:
            status, body, headers = response.status_code, response.text, response.headers
        return cls.of_response(
            status, mask(body) or f"HTTP {status}", headers, type(error).__name__
        )

    def says(self, words: re.Pattern[str]) -> bool:
        return bool(words.search(f"{self.exception} {self.kind} {self.message}"))

    @property
    def wait_s(self) -> float | None:
        wait = retry_after(self.headers)
        return self.retry_delay_s if wait is None else wait

    @property
    def is_refusal(self) -> bool:
        """The request itself was found wrong, so sending it again would not help."""
        return 400 <= (self.status or 0) < 500 and self.status not in _TRANSIENT_STATUSES

    @property
    def blames_schema(self) -> bool:
        return self.status in (400, 404, 422, 500, 501) and self.says(_SCHEMA)

    @property
    def blames_limit(self) -> bool:
        return self.is_refusal and self.says(_LIMIT)

    @property
    def blames_limit_name(self) -> bool:
        return self.is_refusal and self.says(_OTHER_LIMIT_NAME)

    @property
    def finds_too_many_tokens(self) -> bool:
        return self.status in (400, 422) and self.says(_TOO_MANY_TOKENS)


def may_be_billed(raised: Exception, error: ProviderError) -> bool:
    """A request is free only if the provider turned it down, or was never reached."""
    if any(_NEVER_CONNECTED.search(type(cause).__name__) for cause in _causes(raised)):
        return False
    if error.status in _ABANDONED_STATUSES:
        return True
    # litellm reports a lost connection, and a 200 that it cannot read, as a 500 of its own.
    return _error_response(raised) is None and not 400 <= (error.status or 0) < 500


def _error_response(raised: Exception) -> Any:
    """Found by name, since the providers' clients do not all use one HTTP library."""
    named = (cause for cause in _causes(raised) if type(cause).__name__.endswith("HTTPStatusError"))
    return getattr(next(named, None), "response", None)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _parts(value: Any) -> Iterator[dict[str, Any]]:
    """The JSON objects nested in an error. A gateway may nest its provider's error as a string."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return
    for part in value if isinstance(value, list) else [value]:
        if isinstance(part, dict):
            yield part
            for name in _NESTING_FIELDS:
                yield from _parts(part.get(name))


@dataclass(frozen=True)
class Cause:
    failure: Failure
    words: str
    quotes_provider: bool = True
    advice: str = ""


_SPENT = Cause(Failure.QUOTA_SPENT, "the quota is spent")
_SPEND_LIMIT = Cause(Failure.QUOTA_SPENT, "the account's spend limit is reached")
_DAY_SPENT = Cause(Failure.QUOTA_SPENT, "the day's quota is spent")
_WAIT = Cause(Failure.RATE_LIMITED, "rate limited")
_NAME_THE_KEY = (
    " (A provider's usual key goes only to its own host. For any other, name the key's variable "
    "with --api-key-env, or with api_key_env in a config.)"
)
_BAD_KEY = Cause(Failure.BAD_SETUP, "the API key is missing or rejected", advice=_NAME_THE_KEY)
_NOT_ALLOWED = Cause(Failure.BAD_SETUP, "the API key is not allowed this", advice=_NAME_THE_KEY)
# The library's message may quote the key, in a form that no mask would match.
_UNSENDABLE = Cause(
    Failure.BAD_SETUP,
    "the API key or a header holds a line break or another unsendable character; copy it again",
    quotes_provider=False,
)
_UNKNOWN_MODEL = Cause(Failure.BAD_SETUP, "unknown model or endpoint")
_NO_TEMPERATURE = Cause(
    Failure.BAD_SETUP, "the model does not take this temperature; leave the temperature out"
)
_BAD_PARAMETER = Cause(Failure.BAD_SETUP, "a parameter was refused")
_TOO_LONG = Cause(
    Failure.BAD_SAMPLE, "too long for the model (set --context-tokens to have it trimmed)"
)
_FILTERED = Cause(Failure.BAD_SAMPLE, "the provider's filter refused it")


@dataclass(frozen=True)
class Rule:
    """A rule matches an error that meets every condition given."""

    name: str
    cause: Cause
    source: str
    codes: str = ""
    statuses: tuple[int, ...] = ()
    words: str = ""
    when: Callable[[ProviderError], object] = lambda _: True
    only_at_first: bool = False
    """Skip the rule once a request has been answered, since the parameters then work."""

    def fits(self, error: ProviderError, has_answered: bool) -> bool:
        return bool(
            (not self.statuses or error.status in self.statuses)
            and _pattern(self.codes).search(error.kind)
            and error.says(_pattern(self.words))
            and self.when(error)
            and not (self.only_at_first and has_answered)
        )


def _refused(error: ProviderError) -> bool:
    return error.is_refusal


def _refused_but_not_for_schema(error: ProviderError) -> bool:
    return error.is_refusal and not error.blames_schema


_OPENAI = "https://developers.openai.com/api/docs/guides/error-codes"
_OPENAI_BILLING = "https://help.openai.com/en/articles/6614457"
_ANTHROPIC = "https://platform.claude.com/docs/en/api/errors"
_GEMINI = "https://github.com/google-gemini/gemini-cli/issues/8437"
_GEMINI_FREE = "https://github.com/continuedev/continue/issues/9570"
_CEREBRAS = "https://github.com/continuedev/continue/issues/9800"
_OLLAMA = "https://github.com/ollama/ollama/pull/17944"
_GROQ = "https://console.groq.com/docs/flex-processing"
_HTTP = "RFC 9110, section 15.5"
_LITELLM = "litellm/litellm_core_utils/exception_mapping_utils.py"

RULES = (
    Rule("OpenAI's spend limits", _SPEND_LIMIT, _OPENAI_BILLING, r"(spend|usage)_limit_exceeded"),
    Rule("OpenAI's credit", _SPENT, _OPENAI_BILLING, r"insufficient_quota|credit_balance_exhaust"),
    Rule("Anthropic's monthly cap", _SPEND_LIMIT, _ANTHROPIC, r"enforced_spend_limit_reached"),
    # Gemini asks for a wait of seconds even when the day's quota is spent.
    Rule("Gemini's daily quota", _DAY_SPENT, _GEMINI, r"PerDay"),
    Rule("Gemini's lack of any quota", _SPENT, _GEMINI_FREE, r"RESOURCE_EXH.*limit:0"),
    Rule("Gemini's per-minute quota", _WAIT, _GEMINI, r"PerMinute"),
    Rule("Cerebras' token rate", _WAIT, _CEREBRAS, r"token_quota_exc"),
    Rule("a key's code", _BAD_KEY, _ANTHROPIC, r"invalid_api_key|authentication_error|KEY_INVALID"),
    Rule("a length's code", _TOO_LONG, _LITELLM, r"context_length_exceeded"),
    Rule("Ollama's context", _TOO_LONG, _OLLAMA, r"exceed_context_size"),
    Rule("a filter's code", _FILTERED, _LITELLM, r"content_(filter|policy)", when=_refused),
    Rule("a model's code", _UNKNOWN_MODEL, _LITELLM, r"model_not_found|DeploymentNotFound"),
    Rule("the temperature's name", _NO_TEMPERATURE, _OPENAI, r"param:temperature", when=_refused),
    Rule("payment required", _SPENT, _ANTHROPIC, statuses=(402,)),
    Rule("unauthorised", _BAD_KEY, _HTTP, statuses=(401,)),
    Rule("content too large", _TOO_LONG, _HTTP, statuses=(413,)),
    Rule("Groq's flex capacity", _WAIT, _GROQ, statuses=(498,)),
    # The request alone exceeds the limit, so waiting would not help.
    Rule("more than a minute's tokens", _TOO_LONG, _LITELLM, "", (429,), r"request too large"),
    Rule(
        "a spend limit in words",
        _SPEND_LIMIT,
        _ANTHROPIC,
        words=r"reached your (specified )?(workspace )?API usage limit|spend(ing)?[_ ](limit|cap)",
        statuses=(400, 403, 429),
    ),
    Rule(
        "a 429 that says when to come back",
        _WAIT,
        "RFC 6585, section 4",
        statuses=(429,),
        when=lambda error: error.wait_s is not None or "retry" in error.message.lower(),
    ),
    Rule(
        "a quota in words",
        _SPENT,
        _OPENAI,
        words=r"insufficient[_ ](quota|credit|balance|funds)|credit balance"
        r"|budget has been exceeded|billing[_ ]hard[_ ]limit|exceeded your current quota",
    ),
    Rule("too many requests", _WAIT, "RFC 6585, section 4", statuses=(429,)),
    Rule(
        "a header that cannot be sent",
        _UNSENDABLE,
        "the errors of aiohttp and httpx",
        words=r"character detected in headers|(illegal|invalid) header (name|value)"
        r"|'(ascii|latin-1)' codec can't encode",
        when=lambda error: not error.headers,
    ),
    Rule(
        "a key in words",
        _BAD_KEY,
        _LITELLM,
        words=r"api[_ -]?key.{0,30}(not valid|invalid|must be set|missing|not set)"
        r"|(invalid|incorrect|missing).{0,20}(api[_ -]?key|credentials)",
    ),
    Rule(
        "a length in words",
        _TOO_LONG,
        _LITELLM,
        words=r"context[_ ]?(length|window|size)|(prompt|input|request|string) (is )?too (long|lar)"
        r"|too many (input )?tokens|input token count|maximum (model|prompt) length",
        when=lambda error: error.status not in (502, 503, 504),
    ),
    Rule(
        "a filter in words",
        _FILTERED,
        _LITELLM,
        words=r"content[_ ]?(filter|policy|management)|moderation|flagged|safety",
        when=_refused,
    ),
    Rule("forbidden", _NOT_ALLOWED, _HTTP, statuses=(403,)),
    Rule("not found", _UNKNOWN_MODEL, _HTTP, "", (404, 405), when=_refused_but_not_for_schema),
    Rule(
        "a model in words",
        _UNKNOWN_MODEL,
        _LITELLM,
        words=r"model[_ ]not[_ ]found|(unknown|invalid|no such|not a valid) model"
        r"|model\b.{0,100}(does not exist|not found|not exist)",
        when=_refused_but_not_for_schema,
    ),
    Rule(
        "the temperature in words",
        _NO_TEMPERATURE,
        "litellm's UnsupportedParamsError",
        words="temperature",
        when=_refused_but_not_for_schema,
        only_at_first=True,
    ),
    Rule(
        "a parameter in words",
        _BAD_PARAMETER,
        _OPENAI,
        words=r"top_p|max_(completion_)?tokens|param(?!:messages)|unrecognized|argument",
        when=_refused_but_not_for_schema,
        only_at_first=True,
    ),
)

UNFINISHED = {
    "error": "vllm/v1/engine/__init__.py, and OpenRouter",
    "abort": "vllm/v1/engine/__init__.py",
    "aborted": "DeepSeek's chat completions",
    "insufficient_system_resource": "DeepSeek's chat completions",
    "network_error": "Zhipu, in litellm/litellm_core_utils/core_helpers.py",
}
"""Finish reasons that mean a server fault, each with its source."""


def rule_for(error: ProviderError, *, has_answered: bool) -> Rule | None:
    return next((rule for rule in RULES if rule.fits(error, has_answered)), None)


def permanent_failure(error: ProviderError, *, has_answered: bool) -> AskError | None:
    """The failure, if the provider names a cause that no retry would cure."""
    rule = rule_for(error, has_answered=has_answered)
    if rule is None or rule.cause is _WAIT:
        return None
    cause = rule.cause
    quote = f": {error.message}" if cause.quotes_provider else ""
    return AskError(cause.words + quote + cause.advice, cause.failure)


def transient_failure(error: ProviderError) -> AskError:
    """The failure, for an error that is worth another attempt."""
    rule = rule_for(error, has_answered=True)
    if rule and rule.cause is _WAIT:
        return AskError(f"{_WAIT.words}: {error.message}", _WAIT.failure, error.wait_s)
    if error.status == 408:
        return TimedOutError(
            f"no reply in time (see --timeout): {error.message}", Failure.TRANSIENT
        )
    if error.says(_NO_CONNECTION):
        return UnreachableError(f"no connection: {error.message}", Failure.TRANSIENT)
    return AskError(f"the request failed: {error.message}", Failure.TRANSIENT, error.wait_s)


def failure_of(error: ProviderError, *, has_answered: bool = True) -> AskError:
    """Classify an error, for a caller that has no other schema mode to try."""
    if permanent := permanent_failure(error, has_answered=has_answered):
        return permanent
    if error.is_refusal:
        return AskError(f"the provider refused it: {error.message}", Failure.BAD_SAMPLE)
    return transient_failure(error)


def check_finished(finish_reason: str | None) -> None:
    if finish_reason and finish_reason.lower() in UNFINISHED:
        message = f"the provider failed partway through its reply ({finish_reason.lower()})"
        raise AskError(message, Failure.TRANSIENT)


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
