"""Whether a live policy's decisions still look as they did when it was calibrated."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from statistics import fmean
from typing import Literal

from evaluator.calibration.certify import error_bound
from evaluator.calibration.sequential import find_rises
from evaluator.gate.decision import PolicySummary, Verdict
from evaluator.gate.policy import Policy
from evaluator.store.database import Database
from evaluator.store.decisions import LiveDecision, decision_counts, live_decisions

OUTCOME_HORIZON = 1000
_DECISION_HORIZON = 100_000
_BOUND_CONFIDENCE = 0.995
"""Calibration saw few crashes, so each of nine rates is held to a bound, not to its estimate."""
_QUARTILES = (0.25, 0.5, 0.75)
_DOMINANT_SHARE = 0.25
_FEWEST_IN_PERIOD = 20
_MOST_PERIODS = 40

_NO_POLICY = "that needs the policy's file"
_NOT_RECORDED = "the policy does not record it; calibrate again"

Decisions = Sequence[LiveDecision]


@dataclass(frozen=True)
class Measure:
    key: str
    name: str
    meaning: str
    unit: str
    """What it is counted in."""
    applies: Callable[[LiveDecision], bool]
    of: Callable[[Decisions], float]
    is_share: bool = True
    is_error: bool = False


def _error_measure(verdict: Verdict, key: str, shown: str) -> Measure:
    return Measure(
        key,
        f"Refuted {shown}",
        f"Of the shown {shown} that someone confirmed or refuted.",
        "outcome",
        lambda one: one.verdict == verdict and one.outcome in ("confirmed", "refuted"),
        lambda some: fmean(one.outcome == "refuted" for one in some),
        is_error=True,
    )


COVERAGE = Measure(
    "coverage",
    "Coverage",
    "The share of decisions that showed a cause or places.",
    "decision",
    lambda one: not one.cut_short,
    lambda some: fmean(one.shown for one in some),
)
SCORES = Measure(
    "scores",
    "Mean score",
    "The policy's score. The alarm watches its quartiles, and not this mean.",
    "decision",
    lambda one: one.score is not None and not one.cut_short,
    lambda some: fmean(one.score or 0 for one in some),
    is_share=False,
)
INVALID_REPLIES = Measure(
    "invalid_replies",
    "Invalid replies",
    "The share of replies that could not be used.",
    "decision",
    lambda one: one.answers > 0,
    lambda some: 1 - sum(one.valid for one in some) / sum(one.answers for one in some),
)


@dataclass(frozen=True, slots=True)
class Period:
    first: str
    last: str
    count: int
    value: float


@dataclass(frozen=True)
class Reading:
    """One measure of the live decisions."""

    measure: Measure
    decisions: Decisions
    calibrated: float | None = None
    """For the error, the most that was certified."""
    unchecked: str | None = None
    """Why no alarm could be raised."""
    departure: Period | None = None
    """The latest, from its likeliest start."""
    has_recovered: bool = False
    """The decisions after the departure show that it is over."""

    @property
    def live(self) -> float | None:
        return self.measure.of(self.decisions) if self.decisions else None

    def periods(self) -> list[Period]:
        """Stretches of about as many decisions each, oldest first."""
        total = len(self.decisions)
        count = min(max(total // _FEWEST_IN_PERIOD, 1), _MOST_PERIODS, total)
        return [self._period(n * total // count, (n + 1) * total // count) for n in range(count)]

    def _period(self, start: int, stop: int) -> Period:
        some = self.decisions[start:stop]
        return Period(some[0].decided_at, some[-1].decided_at, len(some), self.measure.of(some))

    def tested(self, rates: Iterable[tuple[Sequence[float], float]], horizon: int) -> "Reading":
        """Looks for a rise in each rate: a value for each decision, and a limit on their mean."""
        rises = [rise for events, limit in rates for rise in find_rises(events, limit, horizon)]
        if not rises:
            return self
        latest = max(rises, key=lambda rise: rise.until)
        overlapping = (rise for rise in rises if rise.until >= latest.began)
        began, stop = min(overlapping, key=lambda rise: rise.noticed).began, latest.until + 1
        has_recovered = stop < len(self.decisions)
        return replace(self, departure=self._period(began, stop), has_recovered=has_recovered)


@dataclass(frozen=True)
class Versions:
    """The model's versions, as its provider named them."""

    calibrated: tuple[str, ...]
    first_seen: dict[str, str]
    """Each live one, oldest first, with the time of its first decision."""

    @property
    def new(self) -> dict[str, str]:
        """Where calibration saw none, any after the first shows that the model changed."""
        known = self.calibrated or tuple(self.first_seen)[:1]
        return {name: time for name, time in self.first_seen.items() if name not in known}


@dataclass(frozen=True)
class Watch:
    """One rule's live decisions, compared with its calibration."""

    rungs: tuple[PolicySummary, ...]
    """As the policy states them, and as its decisions recorded them."""
    decisions: Decisions
    readings: tuple[Reading, ...]
    versions: Versions

    @property
    def alarms(self) -> dict[str, str]:
        """What departed, and since when."""
        found = {one.measure.key: one.departure.first for one in self.readings if one.departure}
        new = self.versions.new
        return found | ({"model_version": min(new.values())} if new else {})

    @property
    def unchecked(self) -> str | None:
        """Why the absence of an alarm says nothing."""
        if not self.decisions:
            return "it has no stored decision in the time watched"
        [coverage] = (reading for reading in self.readings if reading.measure is COVERAGE)
        return coverage.unchecked and f"coverage is unchecked, as {coverage.unchecked}"

    @property
    def status(self) -> Literal["alarm", "unchecked", "ok"]:
        return "alarm" if self.alarms else "unchecked" if self.unchecked else "ok"

    @property
    def is_certified(self) -> bool:
        return any(rung.max_error for rung in self.rungs)

    @property
    def uncertified(self) -> int:
        """How many decisions were made outside the certificate's conditions."""
        return sum(_rung(one.rung).max_error is None for one in self.decisions if one.shown)

    @property
    def cut_short(self) -> int:
        return sum(one.cut_short for one in self.decisions)

    @property
    def dominant_share(self) -> float | None:
        """The commonest crash's share of the decisions, if that alone can move the rates."""
        share = max(Counter(one.crash_key for one in self.decisions).values()) / len(self.decisions)
        return share if share >= _DOMINANT_SHARE else None


def watch_all(database: Database, policy: Policy | None, since: str = "") -> dict[str, Watch]:
    """Every rule that has decided, and `policy`, by name. Those in alarm come first."""
    watches, seen = {}, set()
    if policy:
        watches[f"Policy {policy.id} of {policy.setup.name}"] = watch_policy(
            database, policy, since
        )
        seen.add(policy.id)
    for setup, summary, *_ in reversed([*decision_counts(database)]):
        policy_id = _rung(summary).id
        if policy_id is None:
            # A policy is bound to one setup under any name, but the default rule is not.
            decisions = live_decisions(database, None, since, setup=setup)
            watches[f"The default rule, on {setup}"] = watch(decisions, None)
        elif policy_id not in seen:
            seen.add(policy_id)
            decisions = live_decisions(database, policy_id, since)
            watches[f"Policy {policy_id} of {setup}"] = watch(decisions, None)
    return dict(sorted(watches.items(), key=lambda item: not item[1].alarms))


def watch_policy(database: Database, policy: Policy, since: str = "") -> Watch:
    """Of all the policy's decisions, whatever their setup was named."""
    return watch(live_decisions(database, policy.id, since), policy)


def watch(decisions: Decisions, policy: Policy | None) -> Watch:
    """Without the policy, only what a decision records of it can be checked."""
    readings = (
        *error_readings(decisions, policy),
        _coverage(decisions, policy),
        _scores(decisions, policy),
        _invalid_replies(decisions, policy),
    )
    stated = (
        [policy.summary(rung.claim) for rung in policy.rungs if rung.threshold] if policy else []
    )
    rungs = dict.fromkeys([*stated, *(_rung(one.rung) for one in decisions)])
    first_seen: dict[str, str] = {}
    for decision in decisions:
        for version in decision.model_versions:
            first_seen.setdefault(version, decision.decided_at)
    calibrated = policy.conditions.model_versions if policy else ()
    return Watch(tuple(rungs), decisions, readings, Versions(calibrated, first_seen))


def _reading(measure: Measure, decisions: Decisions) -> Reading:
    return Reading(measure, [one for one in decisions if measure.applies(one)])


@lru_cache(maxsize=256)
def _rung(summary: str) -> PolicySummary:
    return PolicySummary.model_validate_json(summary)


def error_readings(decisions: Decisions, policy: Policy | None = None) -> list[Reading]:
    """Causes and then places, each against the error certified for its own rung."""
    rungs = [rung for rung in policy.rungs if rung.threshold] if policy else []
    limits = {rung.claim.value: rung.certificate.max_error for rung in rungs if rung.certificate}
    claims = {rung.claim.verdict: rung.claim.value for rung in rungs}
    for decision in decisions:
        rung = _rung(decision.rung)
        if rung.max_error:
            limits[rung.claim] = rung.max_error
        if decision.shown:
            claims[Verdict(decision.verdict)] = rung.claim
    verdicts = [verdict for verdict in Verdict if verdict in claims] or [Verdict.SHOW]
    readings = []
    for verdict, key in zip(verdicts, ("error", "place_error"), strict=False):
        measure = _error_measure(verdict, key, "diagnoses" if verdict is Verdict.SHOW else "places")
        limit = limits.get(claims.get(verdict, ""))
        readings.append(_error(replace(_reading(measure, decisions), calibrated=limit)))
    return readings


def _error(reading: Reading) -> Reading:
    """Outcomes are tested in decision order, since people often enter refutations in one go."""
    if reading.calibrated is None:
        return replace(reading, unchecked="no error was certified")
    if not reading.decisions:
        return replace(reading, unchecked="none has been confirmed or refuted")
    # Tested apart, so that good decisions of one kind cannot hide bad ones of the other.
    for status in ("certified", "uncertified"):
        alike = [one for one in reading.decisions if _rung(one.rung).status == status]
        rates = [([one.outcome == "refuted" for one in alike], reading.calibrated)]
        tested = replace(reading, decisions=alike).tested(rates, OUTCOME_HORIZON)
        if tested.departure:
            return replace(tested, decisions=reading.decisions)
    return reading


def _coverage(decisions: Decisions, policy: Policy | None) -> Reading:
    reading = _reading(COVERAGE, decisions)
    if policy is None:
        return replace(reading, unchecked=_NO_POLICY)
    if not reading.decisions:
        return replace(reading, unchecked="no decision had the answers that it needed")
    shown, crashes = policy.rungs[0].observed.shown, policy.rungs[0].observed.labelled
    if policy.expected:
        shown, crashes = policy.expected.shown, policy.expected.crashes
    if not crashes:
        return replace(reading, unchecked=_NOT_RECORDED)
    rates = _either_way([one.shown for one in reading.decisions], shown, crashes)
    return replace(reading, calibrated=shown / crashes).tested(rates, _DECISION_HORIZON)


def _scores(decisions: Decisions, policy: Policy | None) -> Reading:
    """The share of scores on either side of each of calibration's quartiles."""
    reading = _reading(SCORES, decisions)
    if not (policy and policy.expected and policy.expected.scores):
        return replace(reading, unchecked=_NOT_RECORDED if policy else _NO_POLICY)
    values, counts = zip(*policy.expected.scores, strict=True)
    total, up_to = sum(counts), list(accumulate(counts))
    live = [round(one.score or 0, 3) for one in reading.decisions]
    rates: list[tuple[list[bool], float]] = []
    for at in {bisect_left(up_to, share * total) for share in _QUARTILES}:
        # Nothing lies above the highest score, so a cut there goes below it.
        if at == len(values) - 1:
            rates += _either_way([score >= values[at] for score in live], counts[at], total)
        else:
            rates += _either_way([score <= values[at] for score in live], up_to[at], total)
    return replace(reading, calibrated=fmean(values, counts)).tested(rates, _DECISION_HORIZON)


def _invalid_replies(decisions: Decisions, policy: Policy | None) -> Reading:
    """A crash's replies are not independent of each other, so each crash is one observation."""
    reading = _reading(INVALID_REPLIES, decisions)
    if not (policy and policy.expected and policy.expected.answers):
        return replace(reading, unchecked=_NOT_RECORDED if policy else _NO_POLICY)
    expected, repeats = policy.expected, policy.repeats
    invalid = [(one.answers - one.valid) / repeats for one in reading.decisions]
    limit = error_bound(expected.invalid_answers / repeats, expected.crashes, _BOUND_CONFIDENCE)
    calibrated = expected.invalid_answers / expected.answers
    return replace(reading, calibrated=calibrated).tested([(invalid, limit)], _DECISION_HORIZON)


def _either_way(events: list[bool], seen: int, total: int) -> Iterator[tuple[list[bool], float]]:
    """Two rates, for a rise and for a fall from calibration's `seen` of `total`."""
    yield events, error_bound(seen, total, _BOUND_CONFIDENCE)
    yield [not event for event in events], error_bound(total - seen, total, _BOUND_CONFIDENCE)
