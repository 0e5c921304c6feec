"""The labelled crashes that a threshold may be certified on, and whether they are a fair draw."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from evaluator.answers.stories import LOCAL_READER
from evaluator.answers.story_judge import JUDGE
from evaluator.calibration.certify import Scored
from evaluator.calibration.replay import Look, Replay, looks_at
from evaluator.common.errors import InputError
from evaluator.gate.decision import Verdict
from evaluator.gate.policy import Binding
from evaluator.gate.rule import (
    DefaultRule,
    StoppingRule,
    StoryCheck,
    ThresholdRule,
    decide,
)
from evaluator.gate.score import WEIGHTS, Claim, Score, rounded, supported_signals
from evaluator.metrics.stories import RIVALS_BELOW
from evaluator.metrics.summary import CellSummary, LabelStatus
from evaluator.results.cache import CellAgreement, agreements, setup_summary
from evaluator.store.cells import has_cited_files, setup_cells
from evaluator.store.database import Database
from evaluator.store.decisions import shown_by_trace
from evaluator.store.samples import load_sample
from evaluator.store.sweeps import StoredSetup

_FALSE_ALARM_RATE = 0.01
_NEARLY_ALL = 0.9
_USUAL_REPEATS = (3, 5, 10)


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
    """Of all its answers."""
    max_show_threshold: float
    """The highest threshold at which the gate shows it."""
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
    rule: ThresholdRule
    """It has no threshold yet."""
    claims: tuple[Claim, ...]
    """Those that these answers make."""
    crashes: list[ScoredCrash]
    """Each crash with a complete cell, once."""
    replay: Replay
    """Of those crashes."""
    left_out: dict[str, int]
    """Cells that are not certified on, by reason."""
    identical: int
    """Labelled crashes whose content repeats that of another with a different id."""
    selection: Selection | None
    """Set when the labelled crashes look chosen by their verdict. Nothing is then certified."""
    by_repeats: dict[int, Replay]
    """Of the labelled crashes, with at most 3, 5, 10 and `repeats` answers."""
    default_rule: list[Scored] | None
    """The labelled crashes, with a score of 1 where the default rule shows them."""

    @property
    def repeats(self) -> int:
        return self.rule.repeats

    @property
    def claim(self) -> Claim:
        return self.rule.claim

    @property
    def score(self) -> Score:
        return self.rule.score

    @property
    def labelled(self) -> Replay:
        return self.by_repeats[self.repeats]


def load_calibration_data(
    database: Database,
    stored: StoredSetup,
    repeats: int | None = None,
    claim: Claim | None = None,
    *,
    ask_all: bool = False,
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
    claims = tuple(one for one in Claim if _can_be_scored(one, signals))
    if not claims:
        raise InputError(
            f"the answers of {stored.name} have no agreement to measure: too few are valid, or "
            "they give no category, evidence or location"
        )
    claim = _checked_claim([cell.agreement for cell in cells], claims, claim)
    # Stored answers were read beside all the files that their cell cites, so the gate must too.
    ask_all = ask_all or has_cited_files(database, stored)
    rules = {
        size: _new_rule(size, claim, signals, cells, stored, ask_all=ask_all)
        for size in sorted({*_USUAL_REPEATS, repeats})
    }
    labelled = [cell for cell in cells if _is_wrong(cell.agreement, cell.label, claim) is not None]
    replay, by_repeats, default_rule = _replay(cells, rules, repeats)
    thresholds = replay.max_show_thresholds
    crashes = [_crash(*pair, rules[repeats]) for pair in zip(cells, thresholds, strict=True)]
    left_out = Counter(
        cell.label if crash.examined else "unlabelled"
        for cell, crash in zip(cells, crashes, strict=True)
        if crash.wrong is None
    ) + Counter(incomplete=len(sizes) - len(complete), duplicate=len(complete) - len(cells))
    has_words = any(cell.agreement.directness is not None for cell in cells)
    return CalibrationData(
        sweep=stored.sweep.name,
        binding=Binding.of(stored.setup, stored.instructions, with_stories=True),
        model_versions=tuple(setup_summary(database, stored).model_versions),
        rule=rules[repeats],
        claims=tuple(one for one in claims if has_words or one is not Claim.HYPOTHESIS),
        crashes=crashes,
        replay=replay,
        left_out=dict(sorted(left_out.items())),
        identical=len(labelled) - len({cell.cell.content_digest for cell in labelled}),
        selection=_selection_in_sweep(crashes)
        or _selection_in_production(database, [cell.cell.sample_row for cell in labelled]),
        by_repeats=by_repeats,
        default_rule=default_rule
        if default_rule and {*DefaultRule.signals} <= {*signals}
        else None,
    )


def _new_rule(
    repeats: int,
    claim: Claim,
    signals: Collection[str],
    cells: Sequence[CellAgreement],
    stored: StoredSetup,
    *,
    ask_all: bool,
) -> ThresholdRule:
    readers = {cell.agreement.story_reader for cell in cells}
    reader = next((one for one in (JUDGE, LOCAL_READER) if one in readers), None)
    # A verdict is on the hypothesis that speaks for all the answers, and a judge groups them once.
    may_show = claim is not Claim.HYPOTHESIS and not stored.setup.judge
    stopping = (
        StoppingRule.never(repeats) if ask_all else StoppingRule.early(repeats, may_show=may_show)
    )
    score = Score.for_claim(claim, signals)
    return ThresholdRule(claim, score, None, stopping, StoryCheck(RIVALS_BELOW, reader))


def _replay(
    cells: Sequence[CellAgreement], rules: Mapping[int, ThresholdRule], repeats: int
) -> tuple[Replay, dict[int, Replay], list[Scored]]:
    """Every crash; the labelled ones by number of answers; and those under the default rule."""
    claim = rules[repeats].claim
    every, by_default = [], []
    by_size: dict[int, list[list[Look]]] = {size: [] for size in rules}
    for cell in cells:
        prefixes = cell.prefixes()
        every.append(looks_at(prefixes, rules[repeats]))
        if _is_wrong(cell.agreement, cell.label, claim) is None:
            continue
        for size in rules.keys() & prefixes.keys():
            if (wrong := _is_wrong(prefixes[size], cell.label, claim)) is None:
                continue
            by_size[size].append(every[-1] if size == repeats else looks_at(prefixes, rules[size]))
            if size == DefaultRule.repeats:
                shown = decide(prefixes[size], DefaultRule()) is Verdict.SHOW
                by_default.append(Scored(float(shown), wrong))
    sizes = {size: Replay(one) for size, one in by_size.items() if one or size == repeats}
    return Replay(every), sizes, by_default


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


def _can_be_scored(claim: Claim, signals: Collection[str]) -> bool:
    return {*claim.signals} <= {*signals} and not WEIGHTS[claim].keys().isdisjoint(signals)


def _checked_claim(
    cells: Sequence[CellSummary], possible: Sequence[Claim], wanted: Claim | None
) -> Claim:
    """The strongest claim that nearly all the labels can judge. Their results are not read."""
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


def _is_wrong(agreement: CellSummary, label: LabelStatus, claim: Claim) -> bool | None:
    right = claim.is_right(agreement)
    if right is None and label == "labelled" and not claim.is_made_by(agreement):
        return True
    return None if right is None else not right


def _crash(cell: CellAgreement, max_show_threshold: float, rule: ThresholdRule) -> ScoredCrash:
    agreement = cell.agreement
    wrong = _is_wrong(agreement, cell.label, rule.claim)
    return ScoredCrash(
        sample_id=cell.cell.sample_id,
        score=rule.score.of(agreement, rule.claim),
        max_show_threshold=max_show_threshold,
        wrong=wrong,
        examined=wrong is not None or cell.label in ("disputed", "cannot_tell"),
        confidence=None if agreement.confidence is None else rounded(agreement.confidence),
    )


def _selection_in_sweep(crashes: Sequence[ScoredCrash]) -> Selection | None:
    # Whether a crash that is never shown was labelled biases nothing.
    showable = [crash for crash in crashes if crash.max_show_threshold]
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
