"""Everything that is reported when two setups are compared."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from evaluator.metrics.shift import Shift
from evaluator.metrics.significance import Findings, collapsed
from evaluator.metrics.summary import CellSummary
from evaluator.results.setup import USAGE


@dataclass
class Side:
    """One setup's totals over the answers that were compared."""

    sweep: str
    setup: str
    optimistic: bool
    """Several answers came from each request, so they are not independent."""
    answers: int = 0
    valid: int = 0
    invalid: Counter[str] = field(default_factory=Counter)
    usage: dict[str, float] = field(default_factory=lambda: dict.fromkeys(USAGE, 0.0))
    """A total with an unknown part is dropped."""
    evidence_enumerated: bool = False
    passing_fixes: int = 0

    @property
    def name(self) -> str:
        return f"{self.sweep}:{self.setup}"

    def add(self, cell: CellSummary) -> None:
        self.answers += cell.answers
        self.valid += cell.valid
        self.invalid.update(cell.invalid)
        self.evidence_enumerated |= cell.evidence_enumerated
        self.passing_fixes += cell.patches.get("passed", 0)
        self.usage = {
            key: so_far + amount
            for key, so_far in self.usage.items()
            if (amount := getattr(cell, key)) is not None
        }

    def per_answer(self, key: str) -> float | None:
        """`invalid_share`, or one of `USAGE`."""
        total = self.answers - self.valid if key == "invalid_share" else self.usage.get(key)
        return None if total is None else total / self.answers

    @property
    def cost_per_fix(self) -> float | None:
        cost = self.usage.get("cost")
        return cost / self.passing_fixes if cost is not None and self.passing_fixes else None

    def as_json(self) -> dict[str, Any]:
        document = vars(self) | {"invalid": dict(self.invalid.most_common())}
        del document["usage"]
        return document | {key: self.usage.get(key) for key in USAGE}


@dataclass(frozen=True)
class LeftOut:
    """Samples that could not be paired."""

    incomplete: int
    changed: int
    """Samples with the same id but different content on the two sides."""
    only_a: int
    only_b: int


@dataclass(frozen=True)
class Comparison:
    a: Side
    b: Side
    samples: int
    repeats: list[int]
    """The sizes of the compared cells."""
    cut_samples: int
    """Samples where one side had more answers, so only its first answers were used."""
    left_out: LeftOut
    categories_from: str | None
    """`own`, `embedding` or `judge`. None when categories cannot be compared."""
    findings: Findings
    warnings: list[str]

    @cached_property
    def collapsed(self) -> bool:
        return collapsed(self.a.valid, self.b.valid, self.a.answers)

    @property
    def regressions(self) -> list[str]:
        collapse = ["valid_share"] if self.collapsed else []
        return list(dict.fromkeys(collapse + self.findings.changed("worse")))

    @property
    def different(self) -> bool:
        return self.collapsed or self.findings.metrics_differ or bool(self.findings.moved)

    @property
    def too_few_samples(self) -> bool:
        return self.samples < self.findings.samples_needed and not self.findings.metrics_differ

    def per_answer(self, key: str) -> dict[str, float | None]:
        return _both(self.a.per_answer(key), self.b.per_answer(key))

    @property
    def cost_per_fix(self) -> dict[str, float | None]:
        return _both(self.a.cost_per_fix, self.b.cost_per_fix)

    def as_json(self) -> dict[str, Any]:
        return {
            "a": self.a.as_json(),
            "b": self.b.as_json(),
            "samples": self.samples,
            "repeats": self.repeats,
            "cut_samples": self.cut_samples,
            "left_out": asdict(self.left_out),
            "categories_from": self.categories_from,
            "metrics": {key: asdict(metric) for key, metric in self.findings.metrics.items()},
            "per_answer": {key: self.per_answer(key) for key in ("invalid_share", *USAGE)},
            "cost_per_fix": self.cost_per_fix,
            "shift": shifts_as_json(self.findings.shifts),
            "different": self.different,
            "regressions": self.regressions,
            "collapsed": self.collapsed,
            "too_few_samples": self.too_few_samples,
            "samples_needed": self.findings.samples_needed,
            "warnings": self.warnings,
        }


def _both(a: float | None, b: float | None) -> dict[str, float | None]:
    return {"a": a, "b": b, "difference": None if a is None or b is None else b - a}


def shifts_as_json(shifts: dict[str, Shift]) -> dict[str, dict[str, float] | None]:
    known = {key: asdict(s) | {"beyond_noise": s.beyond_noise} for key, s in shifts.items()}
    return {key: known.get(key) for key in ("category", "region")}
