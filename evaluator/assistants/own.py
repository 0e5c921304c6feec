"""The base of the user's own assistants: builds their request, and reads their output."""

import re
import time
from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

from evaluator.assistants.base import (
    AskError,
    CrashedError,
    Failure,
    Kind,
    Provenance,
    Reply,
    cost_of,
    one_line,
)
from evaluator.assistants.checkouts import CheckoutPrompt, reply_in_checkout
from evaluator.assistants.envelopes import read_envelope
from evaluator.assistants.failures import ProviderError, permanent_failure, transient_failure
from evaluator.assistants.pricing import envelope_cost
from evaluator.code.trees import Tree
from evaluator.prompts.prompt import Prompt
from evaluator.setups.categories import DEFAULT_CATEGORIES
from evaluator.setups.keys import Masker
from evaluator.setups.setup import Setup

MOST_REPLY_BYTES = 4_000_000
_LONGEST_MESSAGE = 300
# A coding agent reports HTTP statuses and account problems only as text.
_HTTP_STATUS = re.compile(r"(?:API Error|status|code)\W{1,4}([45]\d\d)\b", re.IGNORECASE)
_NO_LOGIN = re.compile(
    r"/login|not logged in|(?:log|sign|signing) ?in again|auth method"
    r"|(?:failed to|re-?)authenticate|missing environment variable"
    r"|authentication[_ ](?:error|failed|required)|token (?:has |is )?(?:expired|been revoked)",
    re.IGNORECASE,
)
_PLAN_SPENT = re.compile(
    r"(?:hit|reached) your (?:[\w-]+ ){0,2}limit|(?:usage|weekly|hour) limit (?:has been )?reached"
    r"|exhausted your (?:daily )?quota|quota exceeded\. check your plan"
    r"|out of (?:credits|extra usage)",
    re.IGNORECASE,
)


def shapes_prompt(setup: Setup) -> bool:
    """Whether the setup differs from the plain one in its prompt, and not only in its sample."""
    return bool(setup.template or setup.examples or setup.arm not in ("skeleton", "renamed"))


def own_request(setup: Setup, prompt: Prompt) -> dict[str, Any]:
    """What the assistant is given: the sample, and whatever the setup adds to the defaults."""
    request = dict(prompt.sample or {})
    if prompt.sample is None or shapes_prompt(setup):
        request |= {"messages": prompt.messages, "schema": prompt.schema}
    if setup.categories != DEFAULT_CATEGORIES:
        request["categories"] = setup.categories
    if params := _params(setup):
        request["params"] = params
    return request


def _params(setup: Setup) -> dict[str, Any]:
    settings = {"temperature": setup.temperature, "max_tokens": setup.max_tokens}
    return setup.params | {name: value for name, value in settings.items() if value is not None}


def _agent_failure(message: str) -> AskError:
    """What to do about the error in a coding agent's output."""
    if _NO_LOGIN.search(message):
        return AskError(message, Failure.BAD_SETUP)
    if _PLAN_SPENT.search(message):
        return AskError(message, Failure.QUOTA_SPENT)
    if "Reached maximum budget" in message:  # Another try would only spend it again.
        return AskError(f"{message}; raise --max-request-cost", Failure.BAD_SAMPLE)
    status = int(found[1]) if (found := _HTTP_STATUS.search(message)) else None
    error = ProviderError.of_response(status, message, {})
    if permanent := permanent_failure(error, has_answered=True):
        return AskError(message, permanent.failure)  # Its advice is about our own options.
    if status in (429, 503, 529):
        return transient_failure(error)
    return CrashedError(message[:_LONGEST_MESSAGE], Failure.TRANSIENT)


class OwnAssistant(Kind):
    """A subclass gives its `prefixes` and `_call`."""

    makes_own_requests = True
    reads_checkout = True
    must_be_named = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._masker = Masker(setup)

    @abstractmethod
    async def _call(self, request: dict[str, Any], prompt: Prompt, tree: Tree | None) -> str:
        """Run the assistant once, within the setup's time limit. `tree` is its checkout."""

    def takes_images(self) -> bool:
        return self._setup.takes_images is not False

    def prompt_budget(self) -> int | None:
        return self._setup.context_tokens

    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        return [await self._ask_once(prompt) for _ in range(count)]

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        return own_request(self._setup, prompt)

    async def _ask_once(self, prompt: Prompt) -> Reply:
        if not isinstance(prompt, CheckoutPrompt):
            return await self._reply(prompt, None)
        reply = await reply_in_checkout(prompt.revision, partial(self._reply, prompt))
        return replace(reply, patch=reply.patch and self._masker.reply(reply.patch))

    async def _reply(self, prompt: Prompt, tree: Tree | None) -> Reply:
        request = self._request(prompt) | ({"checkout": str(tree.root)} if tree else {})
        started = time.monotonic()
        text = await self._call(request, prompt, tree)
        reply = Reply(
            self._masker.reply(text),
            latency_s=time.monotonic() - started,
            cost=cost_of(self._setup.price, None, None),
        )
        provenance = Provenance(model_version=self._setup.version, params_sent=_params(self._setup))
        if envelope := read_envelope(text):
            if envelope.error:
                raise self._failed_run(self._agent_error(envelope.error), text)
            reply = replace(
                reply,
                finish_reason=envelope.finish_reason,
                input_tokens=envelope.input_tokens,
                output_tokens=envelope.output_tokens,
                cost=envelope_cost(envelope, self._setup),
            )
            provenance = replace(provenance, model_version=self._setup.version or envelope.model)
        return replace(reply, provenance=provenance)

    def _failed_run(self, error: AskError, output: str = "", complaint: str = "") -> AskError:
        """The failure of a run that began. It may have cost money, whatever ended it."""
        envelope = read_envelope(output) or read_envelope(complaint)
        if envelope and envelope.error and not error.ran_out_of_time:
            reported = self._agent_error(envelope.error)
            is_permanent = reported.failure in (Failure.BAD_SETUP, Failure.QUOTA_SPENT)
            # Many programs print a bare `error` object. Their exit status then says more than it.
            if envelope.keys != {"error"} or (is_permanent and isinstance(error, CrashedError)):
                error = reported
        error.cost = envelope_cost(envelope, self._setup) if envelope else None
        error.output = self._masker.reply(output)
        return error

    def _agent_error(self, message: str) -> AskError:
        return _agent_failure(one_line(self._masker.error(message)))

    def _brief(self, output: str) -> str:
        """The end of an assistant's complaint, where the cause usually is, on one line."""
        return one_line(self._masker.error(output))[-_LONGEST_MESSAGE:]

    def _timed_out(self) -> CrashedError:
        message = f"no reply within {self._setup.timeout_s:g} s (see --timeout)"
        error = CrashedError(message, Failure.TRANSIENT)
        error.ran_out_of_time = True
        return error
