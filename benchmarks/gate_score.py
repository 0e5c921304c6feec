"""Compares ways to combine the three measures of agreement into one score, by AUROC.

    python -m benchmarks.gate_score [CRASHES] [DATABASE]

The assistants are simulated, so the result is only as good as their likeness to real ones. Given a
database, it also scores each setup there that has labels.
"""

import math
import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from evaluator.answers.answer import Answer, Citation
from evaluator.calibration.certify import Scored, auroc
from evaluator.gate.score import SIGNALS, Claim, Score, exact
from evaluator.metrics.summary import CellSummary
from evaluator.results.cache import agreements
from evaluator.store.database import open_database
from evaluator.store.sweeps import list_sweeps, sweep_setups

COMBINATIONS = {
    "mean": fmean,
    "product": math.prod,
    "minimum": min,
    "certainty": lambda values: values[0],
    "overlap": lambda values: values[1],
    "consensus": lambda values: values[2],
}
CLAIMS = (Claim.CATEGORY, Claim.REGION, Claim.BOTH)
CATEGORIES, REGIONS, LINES, REPEATS = 6, 5, 14, 10


@dataclass(frozen=True)
class Habits:
    """The chance of each habit. An answer with none tells one of a few stories about the crash."""

    favourite_category: float = 0
    """It names the same category whatever it believes."""
    top_frame: float = 0
    """It blames and quotes the top of the stack."""
    loose_quotes: float = 0.2
    """Each quote is any line at all."""
    misquotes: float = 0
    """Each quote is not in the crash."""


ASSISTANTS = {
    "faithful": Habits(),
    "favours one category": Habits(favourite_category=0.5),
    "copies the top frame": Habits(top_frame=0.5),
    "quotes at random": Habits(loose_quotes=0.9),
    "mostly misquotes": Habits(misquotes=0.8),
}


def simulated_cell(habits: Habits, chance: random.Random) -> CellSummary:
    """The first story is the true one. On a hard crash a false one is as tempting."""
    stories = [
        (chance.randrange(CATEGORIES), chance.randrange(REGIONS), chance.sample(range(LINES), 3))
        for _ in range(5)
    ]
    ease = chance.betavariate(1.2, 1)
    appeal = [chance.gammavariate(0.3 + 8 * ease**2, 1)]
    appeal += [chance.gammavariate(0.5, 1) for _ in stories[1:]]
    told = chance.choices(stories, appeal, k=REPEATS)
    cell = CellSummary([_answer(n, story, habits, chance) for n, story in enumerate(told)])
    category, region, _ = stories[0]
    return replace(
        cell,
        category_correct=cell.category == f"cause {category}",
        region_correct=cell.region == f"place {region}",
    )


def _answer(repeat: int, story: tuple, habits: Habits, chance: random.Random) -> Answer:
    category, region, lines = story
    if chance.random() < habits.favourite_category:
        category = 0
    if chance.random() < habits.top_frame:
        region, lines = 0, [0, 1]
    quotes = [
        str(chance.randrange(LINES) if chance.random() < habits.loose_quotes else line)
        for line in lines
    ]
    evidence = tuple(
        Citation(quote) if chance.random() < habits.misquotes else Citation(quote, quote, (quote,))
        for quote in quotes
    )
    return Answer(
        repeat, stated_category=f"cause {category}", regions=(f"place {region}",), evidence=evidence
    )


def aurocs(cells: Sequence[CellSummary], claim: Claim) -> list[float | None]:
    """Of the gate's own score, then of each other combination."""
    judged = [cell for cell in cells if claim.is_right(cell) is not None]
    wrong = [not claim.is_right(cell) for cell in judged]
    measures = [[getattr(cell, name) or 0 for name in SIGNALS] for cell in judged]
    own = [Score.for_claim(claim, SIGNALS).of(cell, claim) for cell in judged]
    others = (map(exact, map(combination, measures)) for combination in COMBINATIONS.values())
    return [auroc(map(Scored, scores, wrong)) for scores in (own, *others)]


def _print_row(title: str, row: Sequence[float | None]) -> None:
    print(f"{title:52}" + "".join(f"{'n/a' if x is None else f'{x:.3f}':>10}" for x in row))


def _recorded(path: str) -> None:
    with open_database(path) as database:
        for sweep in list_sweeps(database):
            for stored in sweep_setups(database, sweep):
                cells = [cell.agreement for cell in agreements(database, stored)]
                for claim in CLAIMS:
                    if any(row := aurocs(cells, claim)):
                        _print_row(f"{stored.name[-34:]}, {claim} ({len(cells)})", row)


def main(crashes: str = "2000", database: str | None = None) -> None:
    headings = "".join(f"{name:>10}" for name in ("gate", *COMBINATIONS))
    print(f"{f'Synthetic, {crashes} crashes':52}{headings}")
    rows = []
    for name, habits in ASSISTANTS.items():
        chance = random.Random(0)
        cells = [simulated_cell(habits, chance) for _ in range(int(crashes))]
        for claim in CLAIMS:
            rows.append(aurocs(cells, claim))
            _print_row(f"{name}, {claim}", rows[-1])
    _print_row("mean", [fmean(column) for column in zip(*rows, strict=True)])
    gaps = [[max(row) - value for value in row] for row in rows]
    _print_row("furthest behind the best", [max(column) for column in zip(*gaps, strict=True)])
    if database:
        print("Recorded")
        _recorded(database)


if __name__ == "__main__":
    main(*sys.argv[1:])
