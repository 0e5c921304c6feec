"""How fast one model may be asked: the user's limits, and what its 429s have taught us."""

import math
from collections.abc import Iterable

from evaluator.setups.setup import Limits, Setup

_SLOWEST_RECOVERY = 0.125


class Pacer:
    """Spaces requests evenly, since providers enforce a minute's limit over shorter spans too."""

    def __init__(self, limits: Limits, concurrency: int) -> None:
        self._request_gap = 60 / (limits.requests_per_minute or math.inf)
        self._token_gap = 60 / (limits.tokens_per_minute or math.inf)
        self._ceiling = min(limits.concurrency or concurrency, concurrency)
        self._window = float(self._ceiling)
        self._next_request = self._next_token = self._paused_until = self._cut_at = -math.inf
        self._in_flight = 0

    @property
    def ready_at(self) -> float:
        """Infinite until a request in flight ends."""
        if self._in_flight >= int(self._window):
            return math.inf
        return max(self._next_request, self._next_token, self._paused_until)

    def sent(self, now: float, requests: int, tokens: int) -> None:
        self._in_flight += 1
        self._next_request = now + requests * self._request_gap
        self._next_token = now + tokens * self._token_gap

    def ended(self, extra_tokens: int = 0) -> None:
        """`extra_tokens` is how far the request's real tokens exceeded those it was sent with."""
        self._in_flight -= 1
        self._next_token += extra_tokens * self._token_gap

    def answered(self) -> None:
        self._window = min(self._window + max(1 / self._window, _SLOWEST_RECOVERY), self._ceiling)

    def rate_limited(self, now: float, sent_at: float, wait: float) -> None:
        """Halve the concurrency, once for all the requests that were in flight together."""
        self._paused_until = max(self._paused_until, now + wait)
        if sent_at > self._cut_at:
            self._window = max(1.0, self._window / 2)
            self._cut_at = now


class Pacers:
    """Setups that ask one model at one endpoint with one key share its strictest limits."""

    def __init__(self, setups: Iterable[Setup], concurrency: int) -> None:
        strictest: dict[object, dict[str, float]] = {}
        for setup in setups:
            limits = strictest.setdefault(_account(setup), {})
            for name, value in setup.limits.model_dump(exclude_none=True).items():
                limits[name] = min(value, limits.get(name, value))
        self._pacers = {
            account: Pacer(Limits.model_validate(limits), concurrency)
            for account, limits in strictest.items()
        }

    def of(self, setup: Setup) -> Pacer:
        return self._pacers[_account(setup)]


def _account(setup: Setup) -> object:
    return setup.model, setup.api_base, setup.api_key_env
