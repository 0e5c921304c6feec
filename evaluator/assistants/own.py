"""What the user's own assistants have in common: what they are given, and what is kept."""

import time
from abc import abstractmethod
from typing import Any

from evaluator.assistants.base import (
    CrashedError,
    Failure,
    Kind,
    Provenance,
    Reply,
    cost_of,
    one_line,
)
from evaluator.prompts.prompt import Prompt
from evaluator.setups.categories import DEFAULT_CATEGORIES
from evaluator.setups.keys import Masker
from evaluator.setups.setup import Setup

MOST_REPLY_BYTES = 4_000_000
_LONGEST_MESSAGE = 300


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


class OwnAssistant(Kind):
    """A subclass gives its `prefixes` and `_call`."""

    makes_own_requests = True
    reads_checkout = True
    must_be_named = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._masker = Masker(setup)

    @abstractmethod
    async def _call(self, request: dict[str, Any]) -> str:
        """Run the assistant once, within the setup's time limit."""

    def takes_images(self) -> bool:
        return self._setup.takes_images is not False

    def prompt_budget(self) -> int | None:
        return self._setup.context_tokens

    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        return [await self._reply(own_request(self._setup, prompt)) for _ in range(count)]

    async def _reply(self, request: dict[str, Any]) -> Reply:
        started = time.monotonic()
        text = await self._call(request)
        return Reply(
            self._masker.reply(text),
            latency_s=time.monotonic() - started,
            cost=cost_of(self._setup.price, None, None),
            provenance=Provenance(
                model_version=self._setup.version, params_sent=_params(self._setup)
            ),
        )

    def _brief(self, output: str) -> str:
        """The end of an assistant's complaint, where the cause usually stands, on one line."""
        return one_line(self._masker.error(output))[-_LONGEST_MESSAGE:]

    def _timed_out(self) -> CrashedError:
        message = f"no reply within {self._setup.timeout_s:g} s (see --timeout)"
        return CrashedError(message, Failure.TRANSIENT)
