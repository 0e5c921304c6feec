"""Hosted and self-hosted models, through litellm. Each `ask` is exactly one HTTP request."""

import asyncio
import os
import time
from typing import Any

from evaluator.assistants.base import (
    AskError,
    Failure,
    Kind,
    ModeRefusedError,
    Provenance,
    Reply,
    TimedOutError,
    cost_of,
)
from evaluator.assistants.failures import ProviderError, lasting_cause, passing_cause
from evaluator.assistants.litellm_library import (
    WireRecorder,
    load_litellm,
    model_facts,
    skip_pricing,
    unlogged,
)
from evaluator.errors import InputError
from evaluator.prompts.prompt import Prompt
from evaluator.setups.keys import Masker, expanded_headers, from_environment
from evaluator.setups.setup import Price, Setup

_SCHEMA_MODES = ("json_schema", "tool_call", "json_object", "prompt")
_NAME = "answer"
_REPLY_ROOM = 1024
# Ollama silently cuts a prompt to its context, so we state the context and trim to it ourselves.
_OLLAMA_CONTEXT = 8192


class HostedAssistant(Kind):
    takes_endpoint = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._params = dict(setup.params)
        chosen = self._params.pop("schema_mode", None)
        if chosen and chosen not in _SCHEMA_MODES:
            raise InputError(f"params.schema_mode: choose from {', '.join(_SCHEMA_MODES)}")
        self._mode: str = chosen or _SCHEMA_MODES[0]
        self._mode_settled = bool(chosen)
        if setup.model.startswith(("ollama/", "ollama_chat/")):
            self._params.setdefault("num_ctx", setup.context_tokens or _OLLAMA_CONTEXT)
        self._masker = Masker(setup)
        self._arguments: dict[str, Any] | None = None
        self._litellm_prices = setup.price is None
        self._sent: dict[str | None, WireRecorder] = {}

    @classmethod
    def listed_price(cls, model: str) -> Price | None:
        return model_facts(model).price

    def takes_images(self) -> bool | None:
        stated = self._setup.takes_images
        return (model_facts(self._setup.model).takes_images or None) if stated is None else stated

    def resume_mode(self, mode: str, *, settled: bool) -> None:
        if not self._mode_settled:
            self._mode, self._mode_settled = mode, settled

    def prompt_budget(self) -> int | None:
        context = (
            self._params.get("num_ctx")
            or self._setup.context_tokens
            or model_facts(self._setup.model).input_tokens
        )
        if not context:
            return None
        return int(context) - min(self._setup.max_tokens or _REPLY_ROOM, int(context) // 2)

    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        if _has_images(prompt):
            self.require_images("the sample")
        return [await self._request(prompt) for _ in range(count)]

    async def _request(self, prompt: Prompt) -> Reply:
        litellm = load_litellm()
        self._arguments = self._arguments or self._fixed_arguments(litellm)
        mode = self._mode if prompt.schema else None
        arguments = self._arguments | _schema_arguments(mode or "prompt", prompt.schema or {})
        sent = self._sent.get(mode)
        if sent is None:
            sent = arguments["logger_fn"] = WireRecorder(self._masker)
        elif not self._litellm_prices:
            arguments["logger_fn"] = skip_pricing
        started = time.monotonic()
        try:
            # litellm's own limit is for each read, which a trickling reply never reaches.
            async with asyncio.timeout(self._setup.timeout_s):
                messages = [dict(message) for message in prompt.messages]
                with unlogged():
                    response = await litellm.acompletion(messages=messages, **arguments)
        except TimeoutError:
            message = f"no reply within {self._setup.timeout_s:g} s (see --timeout)"
            raise TimedOutError(message, Failure.TRANSIENT) from None
        except Exception as error:  # litellm's errors share no base class.
            masked = self._masker.error(str(error))
            raise self._failure(ProviderError.of(error, masked), mode, sent) from None
        if not response.choices:
            raise AskError("the response held no reply", Failure.TRANSIENT)
        self._settle(mode, sent)
        return self._reply(response, time.monotonic() - started, mode, sent)

    def _fixed_arguments(self, litellm: Any) -> dict[str, Any]:
        setup = self._setup
        try:
            provider = litellm.get_llm_provider(setup.model, api_base=setup.api_base)[1]
        except litellm.BadRequestError:
            raise AskError(
                f"unknown model {setup.model!r}: write provider/model as litellm does, "
                "openai/NAME with --api-base, local/NAME, cmd:COMMAND or python:module:function",
                Failure.BAD_SETUP,
            ) from None
        try:
            key = from_environment(setup.api_key_env) if setup.api_key_env else None
            headers = expanded_headers(setup)
        except InputError as error:
            raise AskError(str(error), Failure.BAD_SETUP) from None
        if not key and provider == "openai" and setup.api_base:
            # The OpenAI client insists on a key, even for a server that wants none.
            key = os.environ.get("OPENAI_API_KEY", "").strip() or "none"
        given = {
            "api_base": setup.api_base,
            "api_key": key,
            "extra_headers": headers or None,
            "temperature": setup.temperature,
            "max_tokens": setup.max_tokens,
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
        }

    def _failure(self, error: ProviderError, mode: str | None, sent: WireRecorder) -> AskError:
        if lasting := lasting_cause(error, has_answered=bool(self._sent)):
            return lasting
        if not (error.is_refusal or error.blames_schema):
            passing = passing_cause(error)
            if sent.began or error.headers or type(passing) is not AskError:
                return passing
            # It never left this machine, so waiting would not help.
            return AskError(f"litellm cannot make the request: {error.message}", Failure.BAD_SETUP)
        if mode in (None, "prompt") or (self._mode_settled and mode == self._mode):
            return self._refusal(error, mode)
        if mode == self._mode:
            # An error that does not blame the schema earns one attempt without any.
            step = _SCHEMA_MODES.index(self._mode) + 1 if error.blames_schema else -1
            self._mode = _SCHEMA_MODES[step]
        refused = ModeRefusedError(f"{mode} was refused: {error.message}", Failure.TRANSIENT, 0)
        refused.next_mode = self._mode
        return refused

    def _refusal(self, error: ProviderError, mode: str | None) -> AskError:
        if not error.is_refusal:
            return passing_cause(error)
        if error.blames_schema and mode != "prompt" and mode not in self._sent:
            return AskError(
                f"the schema mode {mode} was refused, and answers given in two modes cannot share "
                f"a cell; start a new sweep: {error.message}",
                Failure.BAD_SETUP,
            )
        if not self._mode_settled:
            self._mode = _SCHEMA_MODES[0]  # It was not the schema, so the next sample tries anew.
        return AskError(f"the provider refused it: {error.message}", Failure.BAD_SAMPLE)

    def _settle(self, mode: str | None, sent: WireRecorder) -> None:
        if self._setup.temperature is not None and sent.lacks("temperature"):
            raise AskError(
                "this model takes no temperature: litellm left it out of the request, so the "
                "setup would be the same at any temperature. Leave the temperature out",
                Failure.BAD_SETUP,
            )
        self._sent[mode] = sent
        if mode and not self._mode_settled:
            self._mode, self._mode_settled = mode, True

    def _reply(self, response: Any, latency: float, mode: str | None, sent: WireRecorder) -> Reply:
        text, finish_reason = _text_and_finish(response.choices[0])
        # litellm reports 0 tokens where the provider reported nothing.
        usage: Any = getattr(response, "usage", None)
        counted = bool(usage and usage.prompt_tokens)
        read, written = (usage.prompt_tokens, usage.completion_tokens) if counted else (None, None)
        # litellm's figure knows of cached and reasoning tokens; the user's price overrides it.
        listed = response.hidden_params.get("response_cost") if counted else None
        if counted and not listed:
            self._litellm_prices = False
        cost = cost_of(self._setup.price or self.listed_price(self._setup.model), read, written)
        return Reply(
            self._masker.reply(text),
            finish_reason,
            read,
            written,
            latency,
            listed if listed and not self._setup.price else cost,
            response.id,
            Provenance(
                model_version=response.model,
                endpoint=self._setup.api_base or sent.endpoint,
                params_sent=sent.params,
                schema_mode=mode,
            ),
        )


def _has_images(prompt: Prompt) -> bool:
    return any(
        block["type"] == "image_url"
        for message in prompt.messages
        if isinstance(message["content"], list)
        for block in message["content"]
    )


def _schema_arguments(mode: str, schema: dict[str, Any]) -> dict[str, Any]:
    """litellm's arguments for one mode."""
    if mode == "json_schema":
        described = {"name": _NAME, "schema": schema, "strict": True}
        return {"response_format": {"type": "json_schema", "json_schema": described}}
    if mode == "tool_call":
        function = {"name": _NAME, "description": "Give your answer.", "parameters": schema}
        return {
            "tools": [{"type": "function", "function": function}],
            "tool_choice": {"type": "function", "function": {"name": _NAME}},
        }
    return {"response_format": {"type": "json_object"}} if mode == "json_object" else {}


def _text_and_finish(choice: Any) -> tuple[str, str | None]:
    message = choice.message
    own_fields = getattr(message, "provider_specific_fields", None) or {}
    if refusal := getattr(message, "refusal", None) or own_fields.get("refusal"):
        return str(refusal), "refusal"
    # litellm turns a reason that it does not know into `stop`.
    own_fields = getattr(choice, "provider_specific_fields", None) or {}
    finish_reason = own_fields.get("native_finish_reason") or choice.finish_reason
    if finish_reason == "error":
        raise AskError("the provider failed partway through its reply", Failure.TRANSIENT)
    text = message.tool_calls[0].function.arguments if message.tool_calls else message.content
    return text or "", finish_reason
