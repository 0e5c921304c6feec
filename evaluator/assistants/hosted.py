"""Hosted and self-hosted models, through litellm. Each `ask` is exactly one HTTP request."""

import asyncio
import math
import time
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from evaluator.assistants.base import (
    AskError,
    CostOptions,
    Failure,
    Form,
    Kind,
    LimitRefusedError,
    ModeRefusedError,
    OutgrewLimitError,
    Provenance,
    Reply,
    TimedOutError,
)
from evaluator.assistants.credentials import credentials
from evaluator.assistants.failures import (
    ProviderError,
    check_finished,
    failure_of,
    may_be_billed,
    permanent_failure,
    transient_failure,
)
from evaluator.assistants.litellm_library import Exchange, WireRecorder, complete, load_litellm
from evaluator.assistants.model_list import ModelFacts, model_facts
from evaluator.assistants.pricing import most_tokens, price_for
from evaluator.assistants.providers import (
    cache_arguments,
    is_ollama,
    is_openrouter,
    limit_names,
    provider_headers,
    provider_params,
)
from evaluator.assistants.responses import (
    Usage,
    reported_usage_cost,
    reports_cache_hit,
    reports_zero_tokens,
    text_and_finish,
    usage_of,
)
from evaluator.common.errors import InputError
from evaluator.prompts.prompt import Prompt
from evaluator.setups.keys import Masker, expanded_headers
from evaluator.setups.setup import Setup

_SCHEMA_MODES = ("json_schema", "tool_call", "json_object", "prompt")
_SCHEMA_NAME = "answer"
_REPLY_ROOM = 1024
_NO_OPTIONS = CostOptions()
_NEAR_LIMIT = 0.9
"""A reply that was cut off at a limit may count slightly fewer tokens than the limit."""


class HostedAssistant(Kind):
    takes_endpoint = True
    takes_cost_options = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._params = provider_params(setup)
        chosen = self._params.pop("schema_mode", None)
        if chosen and chosen not in _SCHEMA_MODES:
            raise InputError(f"params.schema_mode: choose from {', '.join(_SCHEMA_MODES)}")
        self._form = Form(chosen or _SCHEMA_MODES[0])
        self._mode_settled = bool(chosen)
        self._masker = Masker(setup)
        self._is_openrouter = is_openrouter(setup)
        self._provider = ""
        self._arguments: dict[str, Any] | None = None
        self._use_litellm_pricing = setup.price is None
        self._sent: dict[tuple[str | None, int | None], WireRecorder] = {}
        """The parameters of an answered request, by schema mode and reply limit."""

    @classmethod
    def facts(cls, model: str) -> ModelFacts:
        return model_facts(model)

    @property
    def _facts(self) -> ModelFacts:
        return model_facts(self._setup.model)

    def takes_images(self) -> bool | None:
        stated = self._setup.takes_images
        return (self._facts.takes_images or None) if stated is None else stated

    def resume_mode(self, mode: str) -> None:
        if not self._mode_settled:
            self._form, self._mode_settled = replace(self._form, mode=mode, doubted=False), True

    def resume_search(self, form: Form) -> None:
        self._form = replace(form, mode=self._form.mode) if self._mode_settled else form

    def prompt_budget(self) -> int | None:
        context = (
            self._params.get("num_ctx") or self._setup.context_tokens or self._facts.input_tokens
        )
        if not context:
            return None
        return int(context) - min(self._setup.max_tokens or _REPLY_ROOM, int(context) // 2)

    def count_tokens(self, text: str) -> int:
        """Count high for Ollama, whose older versions silently cut a prompt that is too long."""
        usual = super().count_tokens(text)
        return max(usual, most_tokens(text)) if is_ollama(self._setup) else usual

    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        return await self.ask_with(_NO_OPTIONS, prompt, count)

    async def ask_with(self, options: CostOptions, prompt: Prompt, count: int = 1) -> list[Reply]:
        if _has_images(prompt):
            self.require_images("the sample")
        return [await self._request(prompt, options) for _ in range(count)]

    def arguments(self, prompt: Prompt, options: CostOptions = _NO_OPTIONS) -> dict[str, Any]:
        """The arguments of `complete` for this prompt, in the current schema mode."""
        self._arguments = self._arguments or self._fixed_arguments()
        arguments = self._arguments | {"messages": [dict(message) for message in prompt.messages]}
        if prompt.schema:
            arguments |= _schema_arguments(self._form.mode, prompt.schema)
        if limit := self._setup.max_tokens or options.reply_tokens:
            arguments[limit_names(self._setup)[self._form.limit_renamed]] = limit
        if options.repeated:
            arguments |= cache_arguments(self._setup, self._provider, prompt)
        return arguments

    def _fixed_arguments(self) -> dict[str, Any]:
        setup, litellm = self._setup, load_litellm()
        try:
            self._provider = litellm.get_llm_provider(setup.model, api_base=setup.api_base)[1]
        except litellm.BadRequestError:
            raise AskError(
                f"unknown model {setup.model!r}: write provider/model as litellm does, "
                "openai/NAME with --api-base, local/NAME, cmd:COMMAND or python:module:function",
                Failure.BAD_SETUP,
            ) from None
        try:
            key, is_hidden = credentials(setup, self._provider)
            headers = provider_headers(setup) | expanded_headers(setup)
        except InputError as error:
            raise AskError(str(error), Failure.BAD_SETUP) from None
        given = {
            "api_base": setup.api_base,
            "api_key": key,
            "extra_headers": headers or None,
            "temperature": setup.temperature,
        }
        return {
            **self._params,
            **{name: value for name, value in given.items() if value is not None},
            "model": setup.model,
            "timeout": setup.timeout_s,
            "max_retries": 0,
            "num_retries": 0,
            "drop_params": False,
            "caching": False,
            "is_hidden": is_hidden,
        }

    async def _request(self, prompt: Prompt, options: CostOptions) -> Reply:
        form, arguments = self._form, self.arguments(prompt, options)
        mode = form.mode if prompt.schema else None
        known = self._sent.get((mode, options.reply_tokens))
        sent = known or WireRecorder(self._masker)
        exchange = Exchange(priced=self._use_litellm_pricing, sent=None if known else sent)
        started = time.monotonic()
        try:
            response = await self._complete(arguments, exchange)
        except TimeoutError:
            message = f"no reply within {self._setup.timeout_s:g} s (see --timeout)"
            raise TimedOutError(message, Failure.TRANSIENT) from None
        except Exception as raised:  # litellm's errors share no base class.
            error = ProviderError.of(raised, self._masker.error)
            failure = self._limit_failure(error, form, options) or self._failure(
                error, form, mode, began=exchange.began
            )
            if usage := usage_of(exchange.body):
                failure.cost = self._own_cost(exchange.body, usage)
            else:
                # litellm does not report the start of a request to OpenAI's Responses API.
                may_have_left = exchange.began or failure.failure is not Failure.BAD_SETUP
                failure.cost = None if may_have_left and may_be_billed(raised, error) else 0.0
            raise failure from None
        latency, usage = time.monotonic() - started, usage_of(response)
        cache = self._cache_evidence(response, usage, exchange)
        cost = self._cost(response, usage) if usage else 0.0 if cache == "hit" else None
        try:
            text, finish_reason = self._read(response, usage, exchange, options)
            self._require_temperature(sent)
        except AskError as unusable:
            unusable.cost = cost
            raise
        self._sent[mode, options.reply_tokens] = sent
        if mode:
            self.resume_mode(mode)
        host = getattr(response, "provider", None)
        return Reply(
            self._masker.reply(text),
            finish_reason,
            usage.input_tokens if usage else None,
            usage.output_tokens if usage else None,
            latency,
            cost,
            response.id,
            Provenance(
                model_version=response.model,
                endpoint=self._setup.api_base or sent.endpoint,
                params_sent=sent.params,
                schema_mode=mode,
                host=host if isinstance(host, str) else None,
                cache=cache,
            ),
        )

    async def _complete(self, arguments: dict[str, Any], exchange: Exchange) -> Any:
        # litellm's time-out applies to each read, so a trickling reply would never reach it.
        async with asyncio.timeout(self._setup.timeout_s), AsyncExitStack() as stack:
            if self._provider == "ollama":  # litellm drops the finish reason on this route.
                arguments["client"] = await stack.enter_async_context(exchange.client())
            return await complete(arguments, exchange)

    def _limit_failure(
        self, error: ProviderError, form: Form, options: CostOptions
    ) -> AskError | None:
        if not (self._setup.max_tokens or options.reply_tokens):
            return None
        if error.blames_limit_name and not form.limit_renamed:
            name = limit_names(self._setup)[0]
            return self._retry_in_form(form, replace(form, limit_renamed=True), name, error)
        if not options.reply_tokens:
            return None
        if error.finds_too_many_tokens and self._facts.output_tokens is None:
            return LimitRefusedError(error.message, Failure.TRANSIENT)
        if error.blames_limit and not self._sent and not error.finds_too_many_tokens:
            cure = "the limit that --max-cost puts on a reply was refused; give --max-tokens"
            return AskError(f"{cure}: {error.message}", Failure.BAD_SETUP)
        return None

    def _failure(
        self, error: ProviderError, form: Form, mode: str | None, *, began: bool
    ) -> AskError:
        if permanent := permanent_failure(error, has_answered=bool(self._sent)):
            return permanent
        if not (error.is_refusal or error.blames_schema):
            transient = transient_failure(error)
            if began or self._sent or error.headers or type(transient) is not AskError:
                return transient
            # The request never left this machine, so a retry would not help.
            return AskError(f"litellm cannot make the request: {error.message}", Failure.BAD_SETUP)
        if mode in (None, "prompt") or (self._mode_settled and mode == self._form.mode):
            return self._refusal(error, mode)
        if error.blames_schema:
            after = _SCHEMA_MODES[_SCHEMA_MODES.index(form.mode) + 1]
        else:
            # Drop the schema only after two errors, since this one does not mention the schema.
            after = "prompt" if form.doubted else form.mode
        following = replace(form, mode=after, doubted=after == form.mode)
        return self._retry_in_form(form, following, form.mode, error)

    def _retry_in_form(
        self, form: Form, following: Form, what: str, error: ProviderError
    ) -> AskError:
        """Switch to the next form, only once for all the requests that were sent in this form."""
        if form == self._form:
            self._form = following
        refused = ModeRefusedError(f"{what} was refused: {error.message}", Failure.TRANSIENT, 0)
        refused.next_form = self._form
        return refused

    def _refusal(self, error: ProviderError, mode: str | None) -> AskError:
        never_worked = all(mode != answered for answered, _ in self._sent)
        if error.is_refusal and error.blames_schema and mode != "prompt" and never_worked:
            return AskError(
                f"the schema mode {mode} was refused, and answers given in two modes cannot share "
                f"a cell; start a new sweep: {error.message}",
                Failure.BAD_SETUP,
            )
        if error.is_refusal and not self._mode_settled:
            # The schema was not the cause, so the next sample starts from the first mode.
            self._form = replace(self._form, mode=_SCHEMA_MODES[0], doubted=False)
        return failure_of(error)

    def _read(
        self, response: Any, usage: Usage | None, exchange: Exchange, options: CostOptions
    ) -> tuple[str, str | None]:
        if not response.choices:
            raise AskError("the response held no reply", Failure.TRANSIENT)
        text, finish_reason = text_and_finish(response.choices[0], exchange.body)
        cut_off = "length" in (response.choices[0].finish_reason, finish_reason)
        self._check_whole(finish_reason, cut_off, usage, options)
        return text, finish_reason

    def _check_whole(
        self, finish_reason: str | None, cut_off: bool, usage: Usage | None, options: CostOptions
    ) -> None:
        check_finished(finish_reason)
        context = self._params.get("num_ctx")
        if context and usage and usage.input_tokens >= int(context) - 1:
            message = f"the prompt filled the context of {context} tokens, so it was cut"
            raise AskError(f"{message}; raise --context-tokens", Failure.BAD_SAMPLE)
        limit = options.reply_tokens
        if limit and cut_off and (usage is None or usage.output_tokens >= _NEAR_LIMIT * limit):
            message = f"a reply passed the {limit:,} tokens that --max-cost had reserved for it"
            raise OutgrewLimitError(message, Failure.TRANSIENT)

    def _require_temperature(self, sent: WireRecorder) -> None:
        if self._setup.temperature is not None and sent.lacks("temperature"):
            raise AskError(
                "this model takes no temperature: litellm left it out of the request, so the "
                "setup would be the same at any temperature. Leave the temperature out",
                Failure.BAD_SETUP,
            )

    def _cache_evidence(self, response: Any, usage: Usage | None, exchange: Exchange) -> str | None:
        if reports_cache_hit(response.hidden_params.get("additional_headers") or {}):
            return "hit"
        if usage or not reports_zero_tokens(exchange.body):
            return None
        return "hit" if self._is_openrouter else "no_tokens"

    def _own_cost(self, response: Any, usage: Usage) -> float | None:
        setup = self._setup
        if (
            self._is_openrouter
            and not setup.price
            and (stated := reported_usage_cost(response)) is not None
        ):
            return stated
        tier = getattr(response, "service_tier", None)
        return usage.cost(price_for(setup, self._facts, usage.input_tokens, tier))

    def _cost(self, response: Any, usage: Usage) -> float | None:
        """litellm's pricing is slow, so turn it off unless its cost differs from ours."""
        own = self._own_cost(response, usage)
        litellm_cost = None if self._setup.price else response.hidden_params.get("response_cost")
        agree = own and litellm_cost and math.isclose(own, litellm_cost)
        if not litellm_cost or (agree and not self._facts.irregular_rates):
            self._use_litellm_pricing = False
        if not litellm_cost:
            return own
        hides_tokens = usage.output_tokens > response.usage.completion_tokens
        return float(max(litellm_cost, own or 0) if hides_tokens else litellm_cost)


def _has_images(prompt: Prompt) -> bool:
    return any(
        block["type"] == "image_url"
        for message in prompt.messages
        if isinstance(message["content"], list)
        for block in message["content"]
    )


def _schema_arguments(mode: str, schema: dict[str, Any]) -> dict[str, Any]:
    if mode == "json_schema":
        described = {"name": _SCHEMA_NAME, "schema": schema, "strict": True}
        return {"response_format": {"type": "json_schema", "json_schema": described}}
    if mode == "tool_call":
        function = {"name": _SCHEMA_NAME, "description": "Give your answer.", "parameters": schema}
        return {
            "tools": [{"type": "function", "function": function}],
            "tool_choice": {"type": "function", "function": {"name": _SCHEMA_NAME}},
        }
    return {"response_format": {"type": "json_object"}} if mode == "json_object" else {}
