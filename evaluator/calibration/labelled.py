"""The labelled crashes that a threshold may be certified on, and whether they are a fair draw."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from evaluator.calibration.certify import Scored
from evaluator.errors import InputError
from evaluator.gate.policy import Binding
from evaluator.gate.rule import DefaultRule, Verdict, verdict_of
from evaluator.gate.score import Claim, Score, exact, supported_signals
from evaluator.metrics.summary import CellSummary
from evaluator.results.cache import STORED_PREFIXES, CellAgreement, agreements, setup_summary
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database
from evaluator.store.decisions import shown_by_trace
from evaluator.store.samples import load_sample
from evaluator.store.sweeps import StoredSetup

_FALSE_ALARM_RATE = 0.01
_NEARLY_ALL = 0.9


@dataclass(frozen=True, slots=True)
class Selection:
    """The means of two groups of crashes that should have been alike."""

    measure: Literal["score", "shown"]
    labelled_mean: float
    unlabelled_mean: float
    unlabelled: int
    p_value: float


@dataclass(frozen=True, slots=True)
class ScoredCrash:
    """One crash as calibration sees it."""

    sample_id: str
    score: float
    wrong: bool | None
    """None when it is unlabelled, disputed or cannot be told."""
    examined: bool
    """Someone tried to label it for this claim."""
    confidence: float | None
    """What the model reports of itself."""


@dataclass(frozen=True)
class CalibrationData:
    """It does not depend on the target, so it can be read once and calibrated many times."""

    sweep: str
    binding: Binding
    model_versions: tuple[str, ...]
    repeats: int
    claim: Claim
    claims: tuple[Claim, ...]
    """Those that these answers can be judged by."""
    score: Score
    crashes: list[ScoredCrash]
    """Each crash with a complete cell, once."""
    left_out: dict[str, int]
    """Cells that are not certified on, by reason."""
    identical: int
    """Labelled crashes whose content repeats that of another with a different id."""
    selection: Selection | None
    """Set when the labelled crashes look chosen by their verdict. Nothing is then certified."""
    by_repeats: dict[int, list[Scored]]
    """The labelled crashes, scored on their first 3, 5, 10 and `repeats` answers."""
    default_rule: list[Scored] | None
    """The labelled crashes, with a score of 1 where the default rule shows them."""

    @property
    def labelled(self) -> list[Scored]:
        return self.by_repeats[self.repeats]


def load_calibration_data(
    database: Database, stored: StoredSetup, repeats: int | None = None, claim: Claim | None = None
) -> CalibrationData:
    """By default, for the commonest cell size and the claim that the labels support."""
    if stored.setup.prompt_arm.answers_per_request > 1:
        raise InputError(
            f"{stored.name} gives several answers in one reply, so their agreement is no evidence; "
            "calibrate another arm"
        )
    sizes = [cell.answered if cell.complete else 0 for cell in setup_cells(database, stored)]
    repeats = _checked_repeats(sizes, repeats, stored.name)
    complete = agreements(database, stored, repeats)
    cells = _each_crash_once(complete)
    signals = supported_signals(cell.agreement for cell in cells)
    if not signals:
        raise InputError(
            f"the answers of {stored.name} have no agreement to measure: too few are valid, or "
            "they give no category, evidence or location"
        )
    claim = _checked_claim([cell.agreement for cell in cells], signals, claim)
    score = Score.for_claim(claim, signals)
    crashes = [_crash(cell, claim, score) for cell in cells]
    labelled = [cell for cell in cells if _is_wrong(cell, claim) is not None]
    keys = {cell.cell.id for cell in labelled}
    by_size = {
        size: [cell for cell in agreements(database, stored, size) if cell.cell.id in keys]
        for size in STORED_PREFIXES
        if size != repeats
    } | {repeats: labelled}
    left_out = Counter(
        cell.label if crash.examined else "unlabelled"
        for cell, crash in zip(cells, crashes, strict=True)
        if crash.wrong is None
    ) + Counter(incomplete=len(sizes) - len(complete), duplicate=len(complete) - len(cells))
    return CalibrationData(
        sweep=stored.sweep.name,
        binding=Binding.of(stored.setup, stored.instructions),
        model_versions=tuple(setup_summary(database, stored).model_versions),
        repeats=repeats,
        claim=claim,
        claims=_possible_claims(signals),
        score=score,
        crashes=crashes,
        left_out=dict(sorted(left_out.items())),
        identical=len(labelled) - len({cell.cell.content_digest for cell in labelled}),
        selection=_selection_in_sweep(crashes)
        or _selection_in_production(database, [cell.cell.sample_row for cell in labelled]),
        by_repeats={
            size: scored
            for size in sorted(by_size)
            if (scored := _scored(by_size[size], claim, score)) or size == repeats
        },
        default_rule=_under_default_rule(by_size[DefaultRule.repeats], claim, score),
    )


def _checked_repeats(sizes: Sequence[int], repeats: int | None, setup: str) -> int:
    """An incomplete cell has the size 0."""
    if not any(sizes):
        raise InputError(f"{setup} has no complete cell yet; finish its sweep first")
    counts = Counter(size for size in sizes if size)
    if repeats is None:
        repeats = max(counts, key=lambda size: (counts[size], size))
    if repeats < 2:
        raise InputError(f"agreement takes at least 2 answers a crash, not {repeats}")
    if repeats > max(counts):
        raise InputError(
            f"{setup} has at most {max(counts)} answers a crash; extend its sweep with -n {repeats}"
        )
    return repeats


def _each_crash_once(cells: Sequence[CellAgreement]) -> list[CellAgreement]:
    first: dict[str, CellAgreement] = {}
    for cell in cells:
        first.setdefault(cell.cell.crash_key, cell)
    return list(first.values())


def _possible_claims(signals: tuple[str, ...]) -> tuple[Claim, ...]:
    return tuple(claim for claim in Claim if set(claim.signals) <= set(signals))


def _checked_claim(
    cells: Sequence[CellSummary], signals: tuple[str, ...], wanted: Claim | None
) -> Claim:
    """The strongest claim that nearly all the labels can judge. Their results are not read."""
    possible = _possible_claims(signals)
    if wanted:
        if wanted not in possible:
            raise InputError(
                f"the answers cannot be judged by {wanted}; choose from {', '.join(possible)}"
            )
        return wanted
    judged = {claim: sum(claim.is_right(cell) is not None for cell in cells) for claim in possible}
    if most := max(judged.values()):
        return next(claim for claim in possible if judged[claim] >= _NEARLY_ALL * most)
    return Claim.CATEGORY if Claim.CATEGORY in possible else possible[-1]


def _is_wrong(cell: CellAgreement, claim: Claim) -> bool | None:
    right = claim.is_right(cell.agreement)
    if right is None and cell.label == "labelled" and not claim.is_made_by(cell.agreement):
        return True
    return None if right is None else not right


def _crash(cell: CellAgreement, claim: Claim, score: Score) -> ScoredCrash:
    agreement, wrong = cell.agreement, _is_wrong(cell, claim)
    return ScoredCrash(
        sample_id=cell.cell.sample_id,
        score=score.of(agreement, claim),
        wrong=wrong,
        examined=wrong is not None or cell.label in ("disputed", "cannot_tell"),
        confidence=None if agreement.confidence is None else exact(agreement.confidence),
    )


def _scored(cells: Sequence[CellAgreement], claim: Claim, score: Score) -> list[Scored]:
    return [
        Scored(score.of(cell.agreement, claim), wrong)
        for cell in cells
        if (wrong := _is_wrong(cell, claim)) is not None
    ]


def _under_default_rule(
    cells: Sequence[CellAgreement], claim: Claim, score: Score
) -> list[Scored] | None:
    """None when the answers are too few for the rule, or lack what it reads."""
    if not cells or not set(DefaultRule.signals) <= set(score.signals):
        return None
    return [
        Scored(float(verdict_of(cell.agreement, DefaultRule()) is Verdict.SHOW), wrong)
        for cell in cells
        if (wrong := _is_wrong(cell, claim)) is not None
    ]


def _selection_in_sweep(crashes: Sequence[ScoredCrash]) -> Selection | None:
    # A crash that scores 0 is never shown, so whether it was labelled biases nothing.
    showable = [crash for crash in crashes if crash.score]
    return find_selection(
        "score",
        [crash.score for crash in showable if crash.examined],
        [crash.score for crash in showable if not crash.examined],
    )


def _selection_in_production(database: Database, sample_rows: Collection[int]) -> Selection | None:
    """When most of these samples once passed through the gate, was it as it treated the rest?

    A sweep made of shown diagnoses alone has no unlabelled crash to give it away.
    """
    shown = shown_by_trace(database)
    if not shown:
        return None
    traces = {load_sample(database, row).trace.strip() for row in sample_rows}
    labelled = [float(shown.pop(trace)) for trace in traces & shown.keys()]
    if 2 * len(labelled) < len(traces):
        return None
    return find_selection("shown", labelled, [float(was) for was in shown.values()])


def find_selection(
    measure: Literal["score", "shown"], labelled: Sequence[float], unlabelled: Sequence[float]
) -> Selection | None:
    """Compare the groups by a rank test."""
    if not labelled or not unlabelled or len({*labelled, *unlabelled}) == 1:
        return None
    from scipy.stats import mannwhitneyu

    p_value = float(mannwhitneyu(labelled, unlabelled).pvalue)
    if p_value >= _FALSE_ALARM_RATE:
        return None
    return Selection(measure, fmean(labelled), fmean(unlabelled), len(unlabelled), p_value)
