"""Compares two stored setups sample by sample, and measures how far the diagnosis moves."""

import math
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evaluator.common.errors import InputError
from evaluator.metrics.region import group_nearby
from evaluator.metrics.shift import Ballots, Shift, measure_shift
from evaluator.metrics.significance import Findings, compare_values, holm
from evaluator.metrics.summary import METRICS, CellSummary
from evaluator.results.cache import setup_summary
from evaluator.results.comparison import Comparison, LeftOut, Side
from evaluator.results.pairing import CellPair, Pairing
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup, find_sweep, setup_named, sweep_named, sweep_setups

MOST_SAMPLES = 500
"""A shift shuffles each sample's answers, so a larger sweep gives an evenly spaced subset."""


def diagnosis_shift(database: Database, a: StoredSetup, b: StoredSetup) -> dict[str, Shift]:
    """The shift of `category` and of `region`, where known, with p-values corrected for both."""
    pairing = Pairing(database, a, b)
    shifts = _shifts(pairing, list(pairing.pairs(every=_spacing(pairing))))
    corrected = holm({key: shift.p_value for key, shift in shifts.items()})
    return {key: replace(shift, p_value=corrected[key]) for key, shift in shifts.items()}


def unrenamed_twin(database: Database, stored: StoredSetup) -> StoredSetup | None:
    """For a setup of the renamed arm, the sweep's setup that differs from it in that alone."""
    if not stored.setup.prompt_arm.renames_identifiers:
        return None
    twin = stored.setup.identity() | {"arm": "skeleton"}
    setups = sweep_setups(database, stored.sweep)
    return next((other for other in setups if other.setup.identity() == twin), None)


def _spacing(pairing: Pairing) -> int:
    return math.ceil(pairing.count() / MOST_SAMPLES) or 1


def _shifts(pairing: Pairing, pairs: Sequence[CellPair]) -> dict[str, Shift]:
    # Shuffling needs independent answers, and two from one request are not.
    if any(side.setup.prompt_arm.answers_per_request > 1 for side in (pairing.a, pairing.b)):
        return {}
    categorised = pairs if pairing.categories_from else []
    shifts = {
        "category": measure_shift((_ballots(pair.a), _ballots(pair.b)) for pair in categorised),
        "region": measure_shift(map(_regions, pairs)),
    }
    return {key: shift for key, shift in shifts.items() if shift}


def _ballots(cell: CellSummary) -> Ballots:
    return [(category,) for category in Counter(cell.categories).elements()]


def _regions(pair: CellPair) -> tuple[Ballots, Ballots]:
    a, b = pair.a.places, pair.b.places
    # Grouped together, or one place could have another name on each side.
    grouped = group_nearby([*a, *b])
    return grouped[: len(a)], grouped[len(a) :]


def find_setup(database: Database, reference: str) -> StoredSetup:
    """Resolve `NAME` or `NAME:SETUP`. Either part may hold colons of its own."""
    parts = reference.split(":")
    ends = range(len(parts), 0, -1)
    end = next((end for end in ends if sweep_named(database, ":".join(parts[:end]))), 1)
    sweep = find_sweep(database, ":".join(parts[:end]))
    return setup_named(database, sweep, ":".join(parts[end:]) or None)


def compare_setups(database: Database, a: StoredSetup, b: StoredSetup) -> Comparison:
    """B against A, on the samples that both have finished, at the smaller number of answers."""
    pairing = Pairing(database, a, b)
    side_a, side_b = _side(a), _side(b)
    values = {key: (array("d"), array("d")) for key in METRICS}
    compared = [key for key in METRICS if key not in pairing.incomparable]
    sizes: Counter[int] = Counter()
    cut_samples = 0
    spacing, spaced = _spacing(pairing), []
    for position, pair in enumerate(pairing.pairs()):
        if position % spacing == 0:
            spaced.append(pair)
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
    findings = compare_values(values, _shifts(pairing, spaced))
    return Comparison(
        side_a,
        side_b,
        samples=sizes.total(),
        repeats=sorted(sizes),
        cut_samples=cut_samples,
        left_out=left_out,
        categories_from=pairing.categories_from,
        findings=findings,
        warnings=[
            *pairing.warnings,
            *_warnings(side_a, side_b, findings),
            *_empty_counter_evidence_warnings(database, a, b),
        ],
    )


def _side(stored: StoredSetup) -> Side:
    return Side(stored.sweep.name, stored.name, stored.setup.prompt_arm.answers_per_request > 1)


def _known_on_both(pair: CellPair, keys: list[str]) -> Iterator[tuple[str, float, float]]:
    for key in keys:
        a, b = pair.a.measured(key), pair.b.measured(key)
        if a is None or b is None:
            continue
        # A right place on one side cannot be set against a right cause on the other.
        if key not in ("correct", "single_correct") or pair.a.judged_on == pair.b.judged_on:
            yield key, a, b


def _nothing_shared(a: Side, b: Side, left_out: LeftOut) -> str:
    advice = "sweep both on the same samples"
    if left_out.incomplete:
        advice = f"{left_out.incomplete} are incomplete, so finish the sweeps first"
    elif left_out.changed:
        advice = f"{left_out.changed} have the same id but another content; {advice}"
    return f"{a.name} and {b.name} share no finished sample; {advice}"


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


def _empty_counter_evidence_warnings(
    database: Database, a: StoredSetup, b: StoredSetup
) -> Iterator[str]:
    """Warns when two arms differ in counter_evidence, the only field that may be left empty."""
    if "counter_evidence" not in {*a.setup.prompt_arm.fields} ^ {*b.setup.prompt_arm.fields}:
        return
    for letter, stored in (("A", a), ("B", b)):
        empty = setup_summary(database, stored).metrics["counter_empty_share"].mean
        if empty is not None and empty > 0.5:
            yield (
                f"The arms differ in counter_evidence, which {letter} left empty in {empty:.0%} of "
                "its answers, so this says little about it. The arm counter-required demands "
                "a line."
            )
