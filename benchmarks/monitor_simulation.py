"""False alarms and delays of `monitor`, on synthetic outcomes and decisions."""

from statistics import median

import numpy as np

from evaluator.calibration.monitoring import OUTCOME_HORIZON, watch
from evaluator.calibration.sequential import find_rises
from evaluator.gate.binding import Binding
from evaluator.gate.decision import PolicySummary
from evaluator.gate.policy import Expected, Observed, Policy, Rung
from evaluator.gate.rule import StoppingRule
from evaluator.gate.score import Claim
from evaluator.setups.setup import Setup
from evaluator.store.decisions import LiveDecision

TRIALS = 4000
DRIFT_TRIALS = 400
_CALIBRATED_ON = 100
_REPEATS = 10
_THRESHOLD = 0.7
_RUNG = PolicySummary(status="uncertified", repeats=_REPEATS, claim="category").model_dump_json()


def outcome_row(error: float, random: np.random.Generator) -> str:
    """Each trial is read after every outcome. The error doubles after a long good past."""
    alarms, delays = 0, []
    for _ in range(TRIALS):
        rates = np.repeat([error, 2 * error], [OUTCOME_HORIZON, 3 * OUTCOME_HORIZON])
        rise = next(find_rises(random.random(len(rates)) < rates, error, OUTCOME_HORIZON), None)
        delay = (rise.noticed + 1 if rise else np.inf) - OUTCOME_HORIZON
        if delay <= 0:
            alarms += 1
        else:
            delays.append(delay)
    slow = np.quantile(delays, 0.9, method="higher")
    return f"| {error:.0%} | {alarms / TRIALS:.1%} | {median(delays):.0f} | {slow:.0f} |"


def _decisions(count: int, skill: float, random: np.random.Generator) -> list[LiveDecision]:
    """Each crash has a difficulty of its own, and its score is the share of answers that agree."""
    valid = random.binomial(_REPEATS, 0.97, count)
    scores = random.binomial(valid, random.beta(skill, 1.5, count)) / _REPEATS
    verdicts = np.where(scores >= _THRESHOLD, "show", "uncertain").tolist()
    return [
        LiveDecision("", "", verdict, False, score, _REPEATS, usable, [], None, _RUNG)
        for verdict, score, usable in zip(verdicts, scores.tolist(), valid.tolist(), strict=True)
    ]


def _policy(seen: list[LiveDecision]) -> Policy:
    scores = [one.score or 0 for one in seen]
    expected = Expected(
        crashes=len(seen),
        shown=sum(one.shown for one in seen),
        scores=tuple((score, scores.count(score)) for score in sorted(set(scores))),
        answers=_REPEATS * len(seen),
        invalid_answers=sum(_REPEATS - one.valid for one in seen),
    )
    rung = Rung(
        threshold=_THRESHOLD,
        weights={"cause_certainty": 1},
        claim=Claim.CATEGORY,
        wrong_means=Claim.CATEGORY.wrong_means,
        stopping=StoppingRule.never(_REPEATS),
        observed=Observed(labelled=0, shown=0, wrong=0),
    )
    return Policy(
        repeats=_REPEATS,
        rungs=(rung,),
        sweep="synthetic",
        expected=expected,
        setup=Binding.of(Setup(name="synthetic", model="synthetic", imported=True), None),
    )


def drift_row(name: str, skill: float, random: np.random.Generator) -> str:
    alarms, coverage = 0, 0.0
    for _ in range(DRIFT_TRIALS):
        policy = _policy(_decisions(_CALIBRATED_ON, 4, random))
        live = _decisions(1000, skill, random)
        alarms += bool(watch(live, policy).alarms)
        coverage += sum(one.shown for one in live) / len(live) / DRIFT_TRIALS
    return f"| {name} | {coverage:.0%} | {alarms / DRIFT_TRIALS:.1%} |"


def lasting_row(error: float, random: np.random.Generator) -> str:
    """Half of 1,000 outcomes are refuted throughout, so no alarm should be said to have ended."""
    trials = (random.random(OUTCOME_HORIZON) < 0.5 for _ in range(TRIALS))
    rises = filter(None, (list(find_rises(trial, error, OUTCOME_HORIZON)) for trial in trials))
    ended = [found[-1].until < OUTCOME_HORIZON - 1 for found in rises]
    return f"| {error:.0%} | {len(ended) / TRIALS:.1%} | {np.mean(ended):.1%} |"


def main() -> None:
    random = np.random.default_rng(0)
    print("| Certified error | False alarms | Median delay | Slowest tenth |")
    for error in (0.05, 0.1, 0.15, 0.25):
        print(outcome_row(error, random))
    print("\n| Live assistant | Coverage | Alarms |")
    for name, skill in (("Unchanged", 4), ("A little worse", 3), ("Much worse", 1.8)):
        print(drift_row(name, skill, random))
    print("\n| Certified error | Alarms at a constant 50% | Said to have ended |")
    for error in (0.1, 0.25, 0.4):
        print(lasting_row(error, random))


if __name__ == "__main__":
    main()
