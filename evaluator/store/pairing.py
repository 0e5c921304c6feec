"""Compares two stored setups, sample by sample."""

from array import array
from collections import Counter
from collections.abc import Iterator

from evaluator.analysis.cell import CellSummary
from evaluator.analysis.comparison import Comparison, LeftOut, Side
from evaluator.errors import InputError
from evaluator.metrics.catalogue import METRICS
from evaluator.metrics.comparison import Findings, compare_values
from evaluator.store.common_ground import common_ground
from evaluator.store.database import Database
from evaluator.store.paired_cells import CellPair, Pairing
from evaluator.store.shifts import measure_shifts
from evaluator.store.sweeps import StoredSetup, find_sweep, setup_named, sweep_named


def find_setup(database: Database, reference: str) -> StoredSetup:
    """Resolve `NAME` or `NAME:SETUP`. Either part may hold colons of its own."""
    parts = reference.split(":")
    ends = range(len(parts), 0, -1)
    end = next((end for end in ends if sweep_named(database, ":".join(parts[:end]))), 1)
    sweep = find_sweep(database, ":".join(parts[:end]))
    return setup_named(database, sweep, ":".join(parts[end:]) or None)


def compare_setups(database: Database, a: StoredSetup, b: StoredSetup) -> Comparison:
    """B against A, on the samples that both have finished, at the smaller number of answers."""
    pairing = Pairing(database, a, b, common_ground(database, a, b))
    side_a, side_b = _side(a), _side(b)
    values = {key: (array("d"), array("d")) for key in METRICS}
    compared = [key for key in METRICS if key not in pairing.ground.incomparable]
    sizes: Counter[int] = Counter()
    cut_samples = 0
    for pair in pairing.pairs():
        side_a.add(pair.a)
        side_b.add(pair.b)
        sizes[pair.a.answers] += 1
        cut_samples += pair.was_cut
        for key, value_a, value_b in _known_on_both(pair, compared):
            values[key][0].append(value_a)
            values[key][1].append(value_b)
    left_out = pairing.left_out()
    if not sizes:
        raise InputError(_nothing_shared(side_a, side_b, left_out))
    findings = compare_values(values, measure_shifts(pairing))
    return Comparison(
        side_a,
        side_b,
        samples=sizes.total(),
        repeats=sorted(sizes),
        cut_samples=cut_samples,
        left_out=left_out,
        categories_from=pairing.ground.categories_from,
        findings=findings,
        warnings=[*pairing.ground.warnings, *_warnings(side_a, side_b, findings)],
    )


def _side(stored: StoredSetup) -> Side:
    return Side(stored.sweep.name, stored.name, stored.setup.prompt_arm.answers_per_request > 1)


def _known_on_both(pair: CellPair, keys: list[str]) -> Iterator[tuple[str, float, float]]:
    for key in keys:
        a, b = getattr(pair.a, key), getattr(pair.b, key)
        if a is None or b is None:
            continue
        # Being right on category and region is harder than being right on one of them.
        if key != "correct" or _marked_on(pair.a) == _marked_on(pair.b):
            yield key, a, b


def _marked_on(cell: CellSummary) -> tuple[bool, bool]:
    return cell.category_correct is not None, cell.region_correct is not None


def _nothing_shared(a: Side, b: Side, left_out: LeftOut) -> str:
    cure = "sweep both on the same samples"
    if left_out.incomplete:
        cure = f"{left_out.incomplete} are incomplete, so finish the sweeps first"
    elif left_out.changed:
        cure = f"{left_out.changed} have the same id but another content; {cure}"
    return f"{a.name} and {b.name} share no finished sample; {cure}"


def _warnings(a: Side, b: Side, findings: Findings) -> Iterator[str]:
    if a.name == b.name:
        yield f"A and B are both {a.name}."
    for letter, side, other in (("A", a, b), ("B", b, a)):
        if side.optimistic:
            yield (
                f"{letter} is an optimistic estimate: two hypotheses from one request anchor "
                "each other."
            )
        if side.evidence_enumerated and not other.evidence_enumerated:
            yield (
                f"Only {letter} chose its evidence from an enumerated list of the sample's lines, "
                "which favours its grounded quotes and evidence overlap."
            )
        if not side.valid:
            yield f"{letter} has no valid answer, so most metrics cannot be compared."
    if a.valid and b.valid and findings.metrics["valid_share"].change:
        yield (
            "The sides differ in valid answers. Entropy reads lower on fewer of them, so go by "
            "corrected entropy and cause certainty."
        )
