"""Whether a live policy's decisions still look as they did when it was calibrated."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import fmean

from evaluator.calibration.certify import error_bound
from evaluator.calibration.sequential import find_rise
from evaluator.common.errors import InputError
from evaluator.gate.decision import PolicySummary
from evaluator.gate.policy import Expected, Policy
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

_NO_POLICY = "it takes the policy's file"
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


ERROR = Measure(
    "error",
    "Refuted diagnoses",
    "Of the shown diagnoses that someone confirmed or refuted.",
    "outcome",
    lambda one: one.shown and one.outcome in ("confirmed", "refuted"),
    lambda some: fmean(one.outcome == "refuted" for one in some),
)
COVERAGE = Measure(
    "coverage",
    "Coverage",
    "The share of decisions that showed a diagnosis.",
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
    """From its likeliest start to where the evidence was strongest."""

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
        """Each rate is an event for every decision, with the limit on their mean."""
        rises = filter(None, (find_rise(events, limit, horizon) for events, limit in rates))
        rise = min(rises, key=lambda one: one.noticed, default=None)
        return replace(self, departure=self._period(rise.began, rise.until + 1)) if rise else self


@dataclass(frozen=True)
class Versions:
    """The model's, as its provider named them."""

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
    rule: PolicySummary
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
    def cut_short(self) -> int:
        return sum(one.cut_short for one in self.decisions)

    @property
    def dominant_share(self) -> float | None:
        """That of the commonest crash, if it is enough to move the rates by itself."""
        share = max(Counter(one.crash_key for one in self.decisions).values()) / len(self.decisions)
        return share if share >= _DOMINANT_SHARE else None


def live_rules(database: Database) -> dict[str, tuple[str, PolicySummary]]:
    """Each setup and rule that has decided, by a name for the pair. A setup's newest is first."""
    rules = {}
    for setup, policy, *_ in reversed([*decision_counts(database)]):
        rule = PolicySummary.model_validate_json(policy)
        name = f"{rule.status} policy {rule.id}" if rule.id else "the default rule"
        rules[f"{setup}, {name}"] = setup, rule
    return rules


def watch_policy(database: Database, policy: Policy, since: str = "") -> Watch:
    decisions = live_decisions(database, policy.id, since)
    if not decisions:
        raise InputError(
            f"{database.path} holds no decision of this policy{since and ' since that time'}, so "
            "nothing can be said of it. Take a gate's log in with `driftgate import`; an edited "
            "policy counts as another"
        )
    return watch(decisions, policy.summary(), policy)


def watch(decisions: Decisions, rule: PolicySummary, policy: Policy | None) -> Watch:
    """Without the policy, only what a decision records of it can be checked."""
    readings = (
        error_reading(decisions, rule),
        _coverage(decisions, policy),
        _against_expected(SCORES, decisions, policy, _scores),
        _against_expected(INVALID_REPLIES, decisions, policy, _invalid_replies),
    )
    first_seen: dict[str, str] = {}
    for decision in decisions:
        for version in decision.model_versions:
            first_seen.setdefault(version, decision.decided_at)
    calibrated = policy.conditions.model_versions if policy else ()
    return Watch(rule, decisions, readings, Versions(calibrated, first_seen))


def _reading(measure: Measure, decisions: Decisions) -> Reading:
    return Reading(measure, [one for one in decisions if measure.applies(one)])


def error_reading(decisions: Decisions, rule: PolicySummary) -> Reading:
    """In the order of the decisions, so that refutations entered together are no false run."""
    reading = replace(_reading(ERROR, decisions), calibrated=rule.max_error)
    if rule.max_error is None:
        return replace(reading, unchecked="no error was certified")
    if not reading.decisions:
        return replace(reading, unchecked="no shown diagnosis has been confirmed or refuted")
    refuted = [one.outcome == "refuted" for one in reading.decisions]
    return reading.tested([(refuted, rule.max_error)], OUTCOME_HORIZON)


def _coverage(decisions: Decisions, policy: Policy | None) -> Reading:
    reading = _reading(COVERAGE, decisions)
    if policy is None:
        return replace(reading, unchecked=_NO_POLICY)
    shown, crashes = policy.rungs[0].observed.shown, policy.rungs[0].observed.labelled
    if policy.expected:
        shown, crashes = policy.expected.shown, policy.expected.crashes
    if not crashes:
        return replace(reading, unchecked=_NOT_RECORDED)
    rates = _either_way([one.shown for one in reading.decisions], shown, crashes)
    return replace(reading, calibrated=shown / crashes).tested(rates, _DECISION_HORIZON)


def _against_expected(
    measure: Measure,
    decisions: Decisions,
    policy: Policy | None,
    check: Callable[[Reading, Expected, int], Reading],
) -> Reading:
    reading = _reading(measure, decisions)
    if policy is None or policy.expected is None or not policy.expected.scores:
        return replace(reading, unchecked=_NOT_RECORDED if policy else _NO_POLICY)
    return check(reading, policy.expected, policy.repeats)


def _scores(reading: Reading, expected: Expected, repeats: int) -> Reading:
    """The share of scores on either side of each of calibration's quartiles."""
    values, counts = zip(*expected.scores, strict=True)
    total, up_to = sum(counts), list(accumulate(counts))
    live = [round(one.score or 0, 3) for one in reading.decisions]
    places = {next(at for at, n in enumerate(up_to) if n >= share * total) for share in _QUARTILES}
    rates: list[tuple[list[bool], float]] = []
    for at in places:
        # Nothing lies above the highest score, so a cut there goes below it.
        if at == len(values) - 1:
            rates += _either_way([score >= values[at] for score in live], counts[at], total)
        else:
            rates += _either_way([score <= values[at] for score in live], up_to[at], total)
    return replace(reading, calibrated=fmean(values, counts)).tested(rates, _DECISION_HORIZON)


def _invalid_replies(reading: Reading, expected: Expected, repeats: int) -> Reading:
    """A crash's replies are not independent of each other, so each crash is one observation."""
    invalid = [(one.answers - one.valid) / repeats for one in reading.decisions]
    limit = error_bound(expected.invalid_answers / repeats, expected.crashes, _BOUND_CONFIDENCE)
    calibrated = expected.invalid_answers / expected.answers
    return replace(reading, calibrated=calibrated).tested([(invalid, limit)], _DECISION_HORIZON)


def _either_way(events: list[bool], seen: int, total: int) -> Iterator[tuple[list[bool], float]]:
    yield events, error_bound(seen, total, _BOUND_CONFIDENCE)
    yield [not event for event in events], error_bound(total - seen, total, _BOUND_CONFIDENCE)
