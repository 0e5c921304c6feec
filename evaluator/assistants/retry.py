"""Which failures are retried, after how long, and when to give up."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from evaluator.assistants.base import (
    AskError,
    CrashedError,
    Failure,
    RetryDifferentlyError,
    UnreachableError,
)

DEFAULT_PATIENCE_S = 900.0
FIRST_CONTACT_PATIENCE_S = 60.0
"""An address that has never answered is more likely mistyped than down."""
FIRST_WAIT_S = 0.25
LONGEST_WAIT_S = 30.0
CRASHES_BEFORE_ANY_ANSWER = 3
CRASHES = 7

_Result = TypeVar("_Result")


class RetryPolicy:
    """Decides how long to wait after each failure of one assistant, and when to give up."""

    def __init__(self, patience_s: float | None = None) -> None:
        self._patience_s = patience_s
        self._failing_since: float | None = None
        self.has_answered = False

    def answered(self) -> None:
        self._failing_since = None
        self.has_answered = True

    def patience_for(self, error: AskError) -> float:
        if self._patience_s is not None:
            return self._patience_s
        never_reached = isinstance(error, UnreachableError) and not self.has_answered
        return FIRST_CONTACT_PATIENCE_S if never_reached else DEFAULT_PATIENCE_S

    def wait_after(self, error: AskError, failures: int) -> float:
        """Seconds to wait after a prompt has failed `failures` times in a row. Raises to stop."""
        if isinstance(error, RetryDifferentlyError):
            return 0
        if error.failure not in (Failure.TRANSIENT, Failure.RATE_LIMITED):
            raise error
        most_crashes = CRASHES if self.has_answered else CRASHES_BEFORE_ANY_ANSWER
        if isinstance(error, CrashedError) and failures >= most_crashes:
            raise AskError(f"{error} ({failures} times in a row)", Failure.BAD_SAMPLE)
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
        patience = self.patience_for(error)
        left = self._failing_since + patience - now
        asked = error.retry_after_s or 0
        if left <= 0:
            raise AskError(f"no answer for {patience:g} s; {error}", error.failure)
        if asked > left:
            message = f"told to wait {asked:g} s, past the patience of {patience:g} s; {error}"
            raise AskError(message, error.failure)
        backoff = min(FIRST_WAIT_S * 2 ** min(failures - 1, 20), LONGEST_WAIT_S)
        return max(asked, min(backoff * random.uniform(0.75, 1.25), left))


async def with_retries(
    attempt: Callable[[], Awaitable[_Result]],
    policy: RetryPolicy,
    on_retry: Callable[[AskError], None] = lambda _: None,
) -> _Result:
    """Repeat the attempt until it succeeds. Raises AskError once the policy gives up."""
    failures = 0
    while True:
        try:
            result = await attempt()
        except AskError as error:
            failures += not isinstance(error, RetryDifferentlyError)
            wait = policy.wait_after(error, failures)
            on_retry(error)
            await asyncio.sleep(wait)
        else:
            policy.answered()
            return result
