"""A hosted model that is asked in batches: the same requests, written now and read hours later."""

import json
from dataclasses import dataclass, replace
from typing import Any

from evaluator.assistants.base import AskError, CostOptions, Failure, Form, Provenance, Reply
from evaluator.assistants.batch_apis import BATCH_APIS, BatchApi
from evaluator.assistants.failures import ProviderError
from evaluator.assistants.hosted import HostedAssistant
from evaluator.assistants.litellm_library import UnsentRequest, WireRecorder, unsent_request
from evaluator.assistants.pricing import batch_price_for
from evaluator.assistants.responses import usage_of
from evaluator.prompts.prompt import Prompt

_ANY_PROMPT = Prompt(messages=[{"role": "user", "content": "."}], schema=None)


@dataclass(frozen=True)
class WrittenRequest:
    body: bytes
    provenance: Provenance


class BatchedAssistant(HostedAssistant):
    _api: BatchApi | None = None

    @property
    def form(self) -> Form:
        return self._form

    @property
    def api(self) -> BatchApi:
        """The batch API, with the address and the key that a single request would use."""
        if self._api is None:
            request = self._unsent(_ANY_PROMPT, CostOptions())
            kind = BATCH_APIS[self._provider]
            base = request.address.removesuffix(kind.path)
            self._api = kind(base, request.headers, self._setup.timeout_s, self._masker.error)
        return self._api

    def write(self, prompt: Prompt, options: CostOptions) -> WrittenRequest:
        request, sent = self._unsent(prompt, options), WireRecorder(self._masker)
        sent.record(request.call)
        self._require_temperature(sent)
        # Some of Anthropic's features, such as a schema, may need a header.
        self.api.headers |= request.headers
        provenance = Provenance(
            endpoint=self._setup.api_base or sent.endpoint,
            params_sent=sent.params,
            schema_mode=self._form.mode if prompt.schema else None,
        )
        return WrittenRequest(json.dumps(request.body).encode(), provenance)

    def _unsent(self, prompt: Prompt, options: CostOptions) -> UnsentRequest:
        arguments = self.arguments(prompt, options)
        try:
            request = unsent_request(arguments)
        except Exception as raised:  # litellm's errors share no base class.
            error = ProviderError.of(raised, self._masker.error)
            mode = self._form.mode if prompt.schema else None
            raise self._failure(error, self._form, mode, began=False) from None
        if self._provider not in BATCH_APIS or request.address.endswith("/responses"):
            raise AskError(
                "--batch takes OpenAI's chat completions and Anthropic's messages, and litellm "
                "asks this model, with these params, in another way; leave --batch out",
                Failure.BAD_SETUP,
            )
        return request

    def read(self, body: dict[str, Any], options: CostOptions, sent: Provenance) -> Reply:
        """Priced at the batch rate. An unusable reply raises AskError, which carries its cost."""
        usage = usage_of(body)
        cost = None
        if usage:
            cost = usage.cost(batch_price_for(self._setup, self._facts, usage.input_tokens))
        try:
            text, finish_reason = _text_and_finish(body)
            self._check_whole(finish_reason, finish_reason == "length", usage, options)
        except AskError as unusable:
            unusable.cost = cost
            raise
        self._sent.setdefault((sent.schema_mode, options.reply_tokens), WireRecorder(self._masker))
        if sent.schema_mode:
            self.resume_mode(sent.schema_mode)
        return Reply(
            self._masker.reply(text),
            finish_reason,
            usage.input_tokens if usage else None,
            usage.output_tokens if usage else None,
            cost=cost,
            response_id=_string(body.get("id")),
            provenance=replace(sent, model_version=_string(body.get("model"))),
        )

    def failure(
        self, error: ProviderError, form: Form, options: CostOptions, sent: Provenance
    ) -> AskError:
        """Classify a batch request's error, and adapt the next request's format if needed."""
        return self._limit_failure(error, form, options) or self._failure(
            error, form, sent.schema_mode, began=True
        )


def _text_and_finish(completion: dict[str, Any]) -> tuple[str, str | None]:
    match completion.get("choices"):
        case [{"message": {"refusal": str(refusal)}}, *_] if refusal:
            return refusal, "refusal"
        case [{"message": {"tool_calls": [{"function": {"arguments": str(text)}}, *_]}}, *_]:
            pass
        case [{"message": dict(message)}, *_] if isinstance(message.get("content") or "", str):
            text = message.get("content") or ""
        case _:
            raise AskError("the response held no reply", Failure.TRANSIENT)
    return text, _string(completion["choices"][0].get("finish_reason"))


def _string(value: object) -> str | None:
    return value if isinstance(value, str) else None
