"""The gate as a library: show a diagnosis only when independent answers agree on it."""

import asyncio
import logging
import math
import os
import threading
import time
import weakref
from collections.abc import Coroutine, Iterable
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from evaluator.assistants.base import AskError
from evaluator.assistants.function import callers_loop
from evaluator.assistants.kinds import kind_of, warn_of_retirement
from evaluator.code.checkout import Checkout
from evaluator.common.errors import InputError
from evaluator.gate.decision import Decision
from evaluator.gate.decision_log import append_decision, check_writable
from evaluator.gate.explanation import Shortage, conclude
from evaluator.gate.inputs import (
    GivenAnswer,
    GivenCrash,
    checked_setup,
    named_setup,
    read_crash,
    read_given_answers,
    setup_to_ask,
)
from evaluator.gate.inquiry import Asker, Inquiry
from evaluator.gate.policy import Policy, load_policy
from evaluator.gate.rule import DefaultRule, Rule
from evaluator.results.analysis import CellContext
from evaluator.setups.setup import Setup

_Result = TypeVar("_Result")

logger = logging.getLogger(__name__)

_OWN_CLIENT = Setup(name="own client", model="unknown", imported=True)
_CLOSING_S = 2.0
_WAKING_S = 0.2
_THREAD_NAME = "driftgate"
# Re-entrant, since a finaliser may submit work at any moment.
_starting = threading.RLock()


class Gate:
    """Decides, for one crash at a time, between a diagnosis and "uncertain".

    Name the setup by `model` (with `api_base` and `api_key_env`), or by `config` (and `setup`).
    `decide` needs neither. With no `policy`, the uncalibrated default rule applies. `repo` is a
    checkout whose code is attached, and `log` a JSON Lines file that each decision is appended to.
    `parallel` requests every answer at once, which is quicker and saves no request.

    One gate can serve many threads and tasks.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        api_base: str | None = None,
        api_key_env: str | None = None,
        config: Path | str | None = None,
        setup: Setup | str | None = None,
        policy: Policy | Path | str | None = None,
        repo: Path | str | None = None,
        log: Path | str | None = None,
        redact: bool = True,
        parallel: bool = False,
    ) -> None:
        self._policy = load_policy(policy) if isinstance(policy, Path | str) else policy
        self._rule: Rule = self._policy.rule if self._policy else DefaultRule()
        named = named_setup(model, api_base, config, setup, self._policy, api_key_env)
        self._named = named and checked_setup(named, self._policy)
        self._repo = Path(repo) if repo else None
        self._checkout = Checkout(self._repo, redact=redact) if self._repo else None
        self._redact, self._parallel = redact, parallel
        self._askers: dict[int, Asker] = {}
        self._log = Path(log) if log else None
        if self._log:
            check_writable(self._log)
        weakref.finalize(self, _close, self._askers)

    def diagnose(self, crash: GivenCrash, *, deadline_s: float | None = None) -> Decision:
        """Ask until the verdict is settled. A provider's failure or the deadline gives "uncertain";
        a wrong setup, such as a rejected key, raises DriftgateError."""
        deadline = _Deadline(deadline_s)
        inquiry, asker = self._prepare(crash)
        asking = _submit(asker.ask(inquiry))
        try:
            # An endless wait would sleep through a signal that another thread took.
            while not asking.done() and (left := deadline.left()) > 0:
                wait([asking], min(left, _WAKING_S))
        finally:
            asking.cancel()
        return self._conclude(inquiry, _shortage(asking, deadline))

    async def adiagnose(self, crash: GivenCrash, *, deadline_s: float | None = None) -> Decision:
        """`diagnose`, without blocking the event loop, on which an async assistant then runs."""
        deadline = _Deadline(deadline_s)
        inquiry, asker = await asyncio.to_thread(self._prepare, crash)
        asking = _submit(asker.ask(inquiry), asyncio.get_running_loop())
        waiting = asyncio.wrap_future(asking)
        try:
            await asyncio.wait([waiting], timeout=None if deadline_s is None else deadline.left())
        finally:
            asking.cancel()
            waiting.cancel()
        return await asyncio.to_thread(self._conclude, inquiry, _shortage(asking, deadline))

    def decide(self, crash: GivenCrash, answers: Iterable[GivenAnswer]) -> Decision:
        """Decide on replies that the caller has fetched, with no database and no request.

        With fewer than the rule takes, it shows a diagnosis only if the rest could not change it.
        """
        setup = self._named or (self._policy.setup.as_setup() if self._policy else _OWN_CLIENT)
        context = CellContext(read_crash(crash, self._repo, self._redact), setup)
        inquiry = Inquiry(context, self._rule, self._checkout)
        repeats = self._rule.repeats
        for raw in read_given_answers(answers, setup)[:repeats]:
            inquiry.add(raw)
            while not inquiry.verdict and (told := inquiry.stories_wanted):
                inquiry.compare_stories(told)
        if told := inquiry.stories_wanted:
            inquiry.compare_stories(told)
        reason = f"Only {inquiry.received} of the {repeats} answers came, which settles nothing."
        return self._conclude(inquiry, Shortage("missing_answers", reason))

    def _new_asker(self, setup: Setup) -> Asker:
        return Asker(setup, parallel=self._parallel)

    def _asker(self) -> Asker:
        # A forked worker must not share its parent's connections.
        if (process := os.getpid()) not in self._askers:
            setup = setup_to_ask(self._named, self._policy)
            warn_of_retirement(setup.model)
            self._askers.setdefault(process, self._new_asker(setup))
        return self._askers[process]

    def _prepare(self, crash: GivenCrash) -> tuple[Inquiry, Asker]:
        asker = self._asker()
        context = CellContext(read_crash(crash, self._repo, self._redact), asker.setup)
        reads_checkout = kind_of(asker.setup.model).reads_checkout
        return Inquiry(context, self._rule, self._checkout if reads_checkout else None), asker

    def _conclude(self, inquiry: Inquiry, shortage: Shortage | None) -> Decision:
        decision = conclude(inquiry, self._policy, shortage)
        if self._log:
            try:
                append_decision(self._log, decision)
            except OSError as error:
                logger.warning("The decision %s was not logged: %s", decision.id, error)
        return decision


class _Deadline:
    def __init__(self, seconds: float | None) -> None:
        if seconds is not None and not 0 <= seconds < math.inf:
            raise InputError(f"a deadline is a number of seconds from now, not {seconds}")
        self.seconds = seconds
        self._start = time.monotonic()

    def left(self) -> float:
        return math.inf if self.seconds is None else self._start + self.seconds - time.monotonic()


def _shortage(asking: Future[AskError | None], deadline: _Deadline) -> Shortage | None:
    if asking.cancelled():
        return Shortage("deadline", f"Too few answers came within {deadline.seconds:g} s.")
    failure = asking.result()
    return Shortage("provider", f"The model could not be asked: {failure}") if failure else None


@cache
def _loop_of(process_id: int) -> asyncio.AbstractEventLoop:
    """A forked worker inherits no thread, so each process starts its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
    return loop


def _submit(
    work: Coroutine[Any, Any, _Result], caller: asyncio.AbstractEventLoop | None = None
) -> Future[_Result]:
    """The work sees the caller's context variables."""
    with _starting:
        loop = _loop_of(os.getpid())
    context = copy_context()
    context.run(callers_loop.set, caller)
    return context.run(asyncio.run_coroutine_threadsafe, work, loop)


def _close(askers: dict[int, Asker]) -> None:
    """Waits for the clean-up, unless this finaliser is running on the loop's own thread."""
    if asker := askers.pop(os.getpid(), None):
        closing = _submit(asker.close())
        if threading.current_thread().name != _THREAD_NAME:
            wait([closing], _CLOSING_S)
