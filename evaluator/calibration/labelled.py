"""The labelled bugs that a rung may be certified on, and how far those labels can be trusted."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from statistics import fmean
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evaluator.calibration.bugs import Bugs, load_bugs
from evaluator.calibration.replay import Replay, looks_at
from evaluator.gate.rule import StoppingRule, StoryCheck, ThresholdRung
from evaluator.gate.score import Claim
from evaluator.metrics.stories import RIVALS_BELOW
from evaluator.metrics.summary import MOST_PLACES
from evaluator.results.cache import CellAgreement
from evaluator.store.activity import update_state
from evaluator.store.database import Database
from evaluator.store.decisions import shown_by_trace
from evaluator.store.samples import load_sample
from evaluator.store.sweeps import StoredSetup

_FALSE_ALARM_RATE = 0.01
_USUAL_REPEATS = (3, 5, 10)


@dataclass(frozen=True, slots=True)
class Selection:
    """The means of two groups of crashes that should have been alike."""

    measure: Literal["score", "shown"]
    labelled_mean: float
    unlabelled_mean: float
    unlabelled: int
    p_value: float


@dataclass(frozen=True)
class RungData:
    """A rung and the bugs to certify it on. It is read once, and serves any target."""

    rung: ThresholdRung
    cells: list[CellAgreement]
    """One for each bug, labelled or not."""
    replay: Replay
    """Of those cells."""
    selection: Selection | None = None
    """Set when the labelled bugs look chosen by their verdict. Nothing is then certified."""
    risk_share: float = 1.0
    """The share of the allowed risk that this test may spend. With 0, nothing is certified."""
    look: int = 1
    """Which look at this setup's labels this is. Each look has half the risk of the last."""
    drawn: Collection[str] = ()
    """Crash keys, drawn from those that the rung shows. If there are any, only their labels count,
    and those say nothing of any other rule."""

    @classmethod
    def of(cls, rung: ThresholdRung, cells: list[CellAgreement]) -> "RungData":
        return cls(rung, cells, Replay([looks_at(cell.prefixes(), rung) for cell in cells]))

    @property
    def claim(self) -> Claim:
        return self.rung.claim

    @property
    def is_drawn(self) -> bool:
        return bool(self.drawn)

    @cached_property
    def is_labelled(self) -> NDArray[np.bool_]:
        """Someone gave a label of the claim's kind, whether or not it can judge the answers."""
        marks = [self._counts(one) and self.claim.is_labelled(one.agreement) for one in self.cells]
        return np.array(marks, bool)

    def _counts(self, cell: CellAgreement) -> bool:
        return not self.drawn or cell.cell.crash_key in self.drawn

    @cached_property
    def labelled(self) -> Replay:
        return self.replay.among(self.is_labelled)

    @property
    def labelled_cells(self) -> list[CellAgreement]:
        return list(compress(self.cells, self.is_labelled))

    @property
    def unlabelled_ids(self) -> list[str]:
        unlabelled = compress(self.cells, ~self.is_labelled)
        return [cell.cell.sample_id for cell in unlabelled if self._counts(cell)]

    def among(self, chosen: NDArray[np.bool_]) -> "RungData":
        if chosen.all():
            return self
        cells = list(compress(self.cells, chosen))
        return replace(self, cells=cells, replay=self.replay.among(chosen))

    @cached_property
    def by_repeats(self) -> dict[int, Replay]:
        """Of the labelled bugs, with the rung's own number of answers and with 3, 5 and 10."""
        own = self.rung.stopping
        prefixes = [cell.prefixes() for cell in self.labelled_cells]
        replays = {own.looks[-1]: self.labelled}
        for size in {*_USUAL_REPEATS} - replays.keys():
            early = StoppingRule.early(size, may_show=own.shows_from < own.looks[-1])
            rung = replace(self.rung, stopping=early if own.looks[1:] else StoppingRule.never(size))
            if looks := [looks_at(first, rung) for first in prefixes if size in first]:
                replays[size] = Replay(looks)
        return dict(sorted(replays.items()))


@dataclass(frozen=True)
class CalibrationData:
    bugs: Bugs
    rungs: list[RungData]
    """A cause and then places, or one of the two."""


def load_calibration_data(
    database: Database,
    stored: StoredSetup,
    repeats: int | None = None,
    claim: Claim | None = None,
    *,
    places: int = MOST_PLACES,
    ask_all: bool = False,
    record_look: bool = False,
) -> CalibrationData:
    """Labels on only some of the bugs certify nothing unless `record_look` counts this look."""
    bugs = load_bugs(database, stored, repeats)
    claims = bugs.claims_to_certify(claim)
    rungs = (bugs.new_rung(each, places=places, ask_all=ask_all) for each in claims)
    return CalibrationData(bugs, [rung_data(database, bugs, rung, record_look) for rung in rungs])


def rung_data(database: Database, bugs: Bugs, rung: ThresholdRung, record_look: bool) -> RungData:
    """Replays the rung, and works out how much risk a test on these labels may spend."""
    stories, share = _story_check(bugs, rung.claim)
    data = RungData.of(replace(rung, stories=stories), bugs.cells)
    rows = [cell.cell.sample_row for cell in data.labelled_cells]
    selection = _selection_in_sweep(data) or _selection_in_production(database, rows)
    # A bug that no threshold shows needs no label.
    is_whole = not any(data.replay.among(~data.is_labelled).max_show_thresholds)
    may_look = is_whole or (record_look and not _has_drawn_labels(database, bugs.stored, data))
    if selection or not (rows and may_look):
        return replace(data, selection=selection, risk_share=0)
    look = count_look(database, bugs.stored, rung.claim, len(rows), record=record_look)
    return replace(data, risk_share=share / 2 ** (look - 1 if is_whole else look), look=look)


def _has_drawn_labels(database: Database, stored: StoredSetup, data: RungData) -> bool:
    """A draw picks easy bugs, and their labels hold in every sweep. A rank test can miss that."""
    rows = database.execute(
        "SELECT value FROM setups, json_each(json_extract(state, '$.draw'), '$.crash_keys')"
    )
    drawn = {key for (key,) in rows}
    return "draw" in stored.state or any(one.cell.crash_key in drawn for one in data.labelled_cells)


def _story_check(bugs: Bugs, claim: Claim) -> tuple[StoryCheck, float]:
    """Rival stories veto a cause, unless the labels show that they are wrong no more often.

    Where the labels choose between two rules, each rule gets half of the risk.
    """
    reader = bugs.story_reader
    if claim is Claim.REGION or reader is None:
        return StoryCheck(), 1
    veto = StoryCheck(RIVALS_BELOW, reader)
    labelled = [cell.agreement for cell in bugs.cells if claim.is_labelled(cell.agreement)]
    rivals = [not claim.is_right(cell) for cell in labelled if cell.rival_stories]
    others = [not claim.is_right(cell) for cell in labelled if not cell.rival_stories]
    if not rivals:
        return veto, 1
    helps = fmean(rivals) > fmean(others) if others else all(rivals)
    return veto if helps else StoryCheck(), 1 / 2


def count_look(
    database: Database, stored: StoredSetup, kind: str, labels: int | str, *, record: bool
) -> int:
    """Which look this is, from 1. Calibrating again on the same `labels` is the same look.

    Testing after every few labels, until a test passes, would give false certificates. So each
    look at a partly labelled sweep spends half of the risk that is left, and a look at the fully
    labelled sweep spends the rest.
    """
    key = f"looks_{kind}"
    looks: list[int | str] = json.loads(stored.state.get(key, "[]"))
    if labels not in looks:
        looks.append(labels)
        if record:
            with database.transaction():
                update_state(database, stored, {key: json.dumps(looks)})
    return looks.index(labels) + 1


def _selection_in_sweep(data: RungData) -> Selection | None:
    showable = np.array(data.replay.max_show_thresholds) > 0
    labelled, unlabelled = (
        [crash.score for crash in data.replay.among(showable & chosen).scored]
        for chosen in (data.is_labelled, ~data.is_labelled)
    )
    return find_selection("score", labelled, unlabelled)


def _selection_in_production(database: Database, sample_rows: Collection[int]) -> Selection | None:
    """If the live gate decided most of these samples, did it show them as often as the others?

    This catches a sweep of shown diagnoses alone, which has no unlabelled crash to compare with.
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
