"""How often `compare` calls two sweeps different, on synthetic answers with a known truth.

python -m benchmarks.compare_simulation [TRIALS]
"""

import sys
from collections import Counter
from dataclasses import dataclass

import numpy as np

from evaluator.metrics.entropy import corrected_entropy, entropy
from evaluator.metrics.intervals import binomial_interval, mean
from evaluator.metrics.shift import measure_shift
from evaluator.metrics.significance import Findings, collapsed, compare_values

REPEATS = 10
CATEGORIES = list("abcdef")
VALID_SHARE = 0.9
METRICS = ("entropy", "entropy_corrected", "cause_certainty", "falsifiability", "valid_share")


@dataclass(frozen=True)
class Trial:
    findings: Findings
    collapsed: bool

    @property
    def different(self) -> bool:
        return self.collapsed or self.findings.metrics_differ or bool(self.findings.moved)


def draw_cell(shares: np.ndarray, skill: float, random: np.random.Generator) -> tuple[list, dict]:
    """The valid answers' categories, and the cell's metrics."""
    valid = random.binomial(REPEATS, VALID_SHARE)
    named = random.choice(CATEGORIES, valid, p=shares).tolist()
    return [(name,) for name in named], {
        "entropy": entropy(named),
        "entropy_corrected": corrected_entropy(named, len(CATEGORIES)),
        "cause_certainty": max(Counter(named).values(), default=0) / REPEATS,
        "falsifiability": mean(random.binomial(3, skill, valid) / 3),
        "valid_share": valid / REPEATS,
    }


def trial(samples: int, scatter: float, random: np.random.Generator) -> Trial:
    """B is A, but names a category at random in a `scatter` share of its answers."""
    values = {key: ([], []) for key in METRICS}
    ballots = []
    for _ in range(samples):
        shares, skill = random.dirichlet([0.3] * len(CATEGORIES)), random.random()
        named_a, a = draw_cell(shares, skill, random)
        named_b, b = draw_cell((1 - scatter) * shares + scatter / len(CATEGORIES), skill, random)
        ballots.append((named_a, named_b))
        for key in METRICS:
            if a[key] is not None and b[key] is not None:
                values[key][0].append(a[key])
                values[key][1].append(b[key])
    valid_a, valid_b = (sum(map(len, side)) for side in zip(*ballots, strict=True))
    findings = compare_values(values, {"category": measure_shift(ballots)})
    return Trial(findings, collapsed(valid_a, valid_b, samples * REPEATS))


def simulate(samples: int, scatter: float, trials: int) -> list[Trial]:
    random = np.random.default_rng(samples)
    return [trial(samples, scatter, random) for _ in range(trials)]


def main() -> None:
    trials = int(sys.argv[1]) if sys.argv[1:] else 500
    # A rate near 5% takes more trials to place than a power does.
    null_trials = 10 * trials
    print(f"Synthetic answers, N = {REPEATS}. Share called different when B is the same setup")
    print(f"({null_trials} trials, 95% interval), and 20% or 40% random ({trials} trials):")
    for samples in (5, 10, 20, 50):
        alarms = [one.different for one in simulate(samples, 0, null_trials)]
        low, high = binomial_interval(alarms)
        power = "".join(
            f"{mean(one.different for one in simulate(samples, scatter, trials)):8.1%}"
            for scatter in (0.2, 0.4)
        )
        print(f"{samples:>3} samples {mean(alarms):6.1%} ({low:.1%} to {high:.1%}){power}")


if __name__ == "__main__":
    main()
