"""The gate as a library: show a diagnosis only when independent answers agree on it."""

import asyncio
import logging
import math
import os
import time
import weakref
from collections.abc import Iterable
from concurrent.futures import Future, wait
from contextvars import copy_context
from pathlib import Path

from evaluator.asking.ledger import Ledger
from evaluator.assistants.checkout_choice import with_checkouts
from evaluator.assistants.function import callers_loop
from evaluator.assistants.kinds import kind_of, require_logins, warn_of_retirement
from evaluator.code.checkout import Checkout
from evaluator.common.errors import InputError
from evaluator.common.threads import in_background, is_background_thread
from evaluator.gate.asker import Asker, is_provider_failure
from evaluator.gate.collector import AnswerCollector
from evaluator.gate.decision import Decision
from evaluator.gate.decision_log import append_decision, check_writable
from evaluator.gate.explanation import Interruption, build_decision
from evaluator.gate.fixes import try_received
from evaluator.gate.inputs import (
    GivenAnswer,
    GivenCrash,
    checked_setup,
    named_setup,
    read_crash,
    read_given_answers,
    setup_to_ask,
)
from evaluator.gate.live import ask_until_decided
from evaluator.gate.policy import Policy, load_policy
from evaluator.gate.rule import DEFAULT_RULE, Ruling, decide
from evaluator.results.analysis import CellContext
from evaluator.setups.setup import Setup

logger = logging.getLogger(__name__)

_OWN_CLIENT = Setup(name="own client", model="unknown", imported=True)
_CLOSING_S = 2.0
_WAKING_S = 0.2


class Gate:
    """Decides, for one crash at a time, between a diagnosis, a list of places and "uncertain".

    Name the setup by `model` (with `api_base` and `api_key_env`), or by `config` (and `setup`).
    `decide` needs neither. With no `policy`, the uncalibrated default rule applies. `repo` is a
    checkout whose code is attached, and `log` a JSON Lines file that each decision is appended to.
    `parallel` requests every answer at once, which is quicker and saves no request.
    `test` is a command, such as "pytest {tests}", with which each answer's patch is tried in a
    sandboxed checkout of `repo`. A patch fails if that takes longer than `test_timeout_s`.

    One gate can serve many threads and tasks.
    """

    _ledger: Ledger | None = None
    """The service sets one, to charge its daily caps."""

    def __init__(
        self,
        model: str | None = None,
        *,
        api_base: str | None = None,
        api_key_env: str | None = None,
        config: Path | str | None = None,
        setup: Setup | str | None = None,
        policy: Policy | Path | str | None = None,
        repo: Path | str | Checkout | None = None,
        log: Path | str | None = None,
        redact: bool = True,
        parallel: bool = False,
        test: str | None = None,
        test_timeout_s: float | None = None,
    ) -> None:
        self._policy = load_policy(policy) if isinstance(policy, Path | str) else policy
        self._rule = self._policy.rule if self._policy else DEFAULT_RULE
        named = named_setup(model, api_base, config, setup, self._policy, api_key_env)
        self._named = named and checked_setup(named, self._policy)
        self._repo = Checkout(Path(repo)).root if isinstance(repo, Path | str) else repo
        self._root = self._repo.root if isinstance(self._repo, Checkout) else self._repo
        self._tester = None
        if test is not None or test_timeout_s is not None:
            from evaluator.depth.patches import tester_for  # Loads the sandbox.

            self._tester = tester_for(test, self._root, test_timeout_s)
        self._redact, self._parallel = redact, parallel
        self._askers: dict[int, Asker] = {}
        self._log = Path(log) if log else None
        if self._log:
            check_writable(self._log)
        weakref.finalize(self, _close, self._askers)

    def diagnose(self, crash: GivenCrash, *, deadline_s: float | None = None) -> Decision:
        """Ask until the verdict is settled.

        A provider's failure or the deadline gives "uncertain". A wrong setup, such as a rejected
        key, raises DriftgateError.
        """
        end = _end_time(deadline_s)
        asker, collector = self._prepare(crash)
        asking = self._start(asker, collector)
        try:
            # An endless wait would sleep through a Ctrl+C that another thread received.
            while not asking.done() and (left := end - time.monotonic()) > 0:
                wait([asking], min(left, _WAKING_S))
        finally:
            asking.cancel()
        return self._finish(collector, _outcome(asking, deadline_s))

    async def adiagnose(self, crash: GivenCrash, *, deadline_s: float | None = None) -> Decision:
        """The async form of `diagnose`. An async assistant runs on the caller's event loop."""
        end = _end_time(deadline_s)
        asker, collector = await asyncio.to_thread(self._prepare, crash)
        asking = self._start(asker, collector, asyncio.get_running_loop())
        waiting = asyncio.wrap_future(asking)
        try:
            left = None if deadline_s is None else end - time.monotonic()
            await asyncio.wait([waiting], timeout=left)
        finally:
            asking.cancel()
            waiting.cancel()
        return await asyncio.to_thread(self._finish, collector, _outcome(asking, deadline_s))

    def decide(self, crash: GivenCrash, answers: Iterable[GivenAnswer]) -> Decision:
        """Decide on replies that the caller has fetched, with no database and no request."""
        setup = self._named or (self._policy.setup.as_setup() if self._policy else _OWN_CLIENT)
        collector = self._collector(crash, setup, reads_checkout=True)
        replies, collector.named_models = read_given_answers(answers, setup)
        for reply in replies[: self._rule.repeats]:
            collector.receive(reply)
        if self._tester:
            in_background(try_received(self._tester, collector)).result()
        received, repeats = len(collector.replies), self._rule.repeats
        while (ruling := decide(collector.first_answers, self._rule)) is None:
            if len(collector.answers) == received:
                reason = f"Only {received} of the {repeats} answers came, which settles nothing."
                return self._finish(collector, Interruption("missing_answers", reason))
            collector.read(min(collector.next_look, received))
        return self._finish(collector, ruling)

    def _asker(self) -> Asker:
        # A forked worker must not share its parent's connections.
        if (process := os.getpid()) not in self._askers:
            setup = with_checkouts(setup_to_ask(self._named, self._policy), self._repo is not None)
            require_logins(setup)
            warn_of_retirement(setup.model)
            self._askers.setdefault(process, Asker(setup, self._ledger, self._root, self._tester))
        return self._askers[process]

    def _prepare(self, crash: GivenCrash) -> tuple[Asker, AnswerCollector]:
        asker = self._asker()
        reads_checkout = kind_of(asker.setup.model).reads_checkout
        return asker, self._collector(crash, asker.setup, reads_checkout=reads_checkout)

    def _collector(
        self, crash: GivenCrash, setup: Setup, *, reads_checkout: bool
    ) -> AnswerCollector:
        # The files may change while a gate lives, so each crash gets a new listing.
        checkout = (
            Checkout(self._repo, self._redact) if isinstance(self._repo, Path) else self._repo
        )
        context = CellContext(read_crash(crash, checkout, self._redact), setup)
        return AnswerCollector(context, self._rule, checkout if reads_checkout else None)

    def _start(
        self,
        asker: Asker,
        collector: AnswerCollector,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> Future[Ruling]:
        """Starts the live loop in the background. An async assistant runs on `loop`."""
        context = copy_context()
        context.run(callers_loop.set, loop)
        work = ask_until_decided(asker, collector, parallel=self._parallel)
        return context.run(in_background, work)

    def _finish(self, collector: AnswerCollector, outcome: Ruling | Interruption) -> Decision:
        """Builds the decision, and logs it."""
        decision = build_decision(collector, outcome, self._policy, tests=bool(self._tester))
        if self._log:
            try:
                append_decision(self._log, decision)
            except OSError as error:
                logger.warning("The decision %s was not logged: %s", decision.id, error)
        return decision


def _end_time(deadline_s: float | None) -> float:
    if deadline_s is not None and not 0 <= deadline_s < math.inf:
        raise InputError(f"a deadline is a number of seconds from now, not {deadline_s}")
    return math.inf if deadline_s is None else time.monotonic() + deadline_s


def _outcome(asking: Future[Ruling], deadline_s: float | None) -> Ruling | Interruption:
    if asking.cancelled() and deadline_s is None:
        return Interruption("provider", "The assistant cancelled its request.")
    if asking.cancelled():
        return Interruption("deadline", f"Too few answers came within {deadline_s:g} s.")
    if (error := asking.exception()) and is_provider_failure(error):
        return Interruption("provider", f"The model could not be asked: {error}")
    return asking.result()


def _close(askers: dict[int, Asker]) -> None:
    """Waits for the clean-up, unless this finaliser is running on the loop's own thread."""
    if asker := askers.pop(os.getpid(), None):
        closing = in_background(asker.close())
        if not is_background_thread():
            wait([closing], _CLOSING_S)
