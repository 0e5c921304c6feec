"""Loads a setup's answers for calibration, with one crash standing for each bug."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from evaluator.answers.stories import LOCAL_READER
from evaluator.answers.story_judge import JUDGE
from evaluator.common.errors import InputError
from evaluator.gate.binding import Binding, Conditions
from evaluator.gate.rule import StoppingRule, StoryCheck, ThresholdRung
from evaluator.gate.score import WEIGHTS, Claim, Score, supported_signals
from evaluator.metrics.summary import MOST_PLACES, CellSummary
from evaluator.results.cache import CellAgreement, agreements, setup_summary
from evaluator.store.cells import has_cited_files, setup_cells
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Bugs:
    stored: StoredSetup
    repeats: int
    cells: list[CellAgreement]
    """One for each bug, of its first `repeats` answers."""
    left_out: dict[str, int]
    """The other cells, by reason."""
    conditions: Conditions
    signals: tuple[str, ...]
    needs_all_answers: bool
    """They were read beside all the files that their cell cites, so the gate must be too."""

    @property
    def binding(self) -> Binding:
        return Binding.of(self.stored.setup, self.stored.instructions, with_stories=True)

    @property
    def story_reader(self) -> str | None:
        readers = {cell.agreement.story_reader for cell in self.cells}
        return next((reader for reader in (JUDGE, LOCAL_READER) if reader in readers), None)

    @property
    def claims(self) -> list[Claim]:
        """Those that these answers make."""
        signals = {*self.signals}
        explained = any(cell.agreement.directness is not None for cell in self.cells)
        return [
            claim
            for claim in Claim
            if {*claim.signals} <= signals and signals & WEIGHTS[claim].keys()
            if explained or claim is not Claim.HYPOTHESIS
        ]

    def claims_to_certify(self, wanted: Claim | None) -> list[Claim]:
        """A cause and then places, as far as the labels judge them. Their results are not read."""
        possible = self.claims
        if not possible:
            raise InputError(
                f"the answers of {self.stored.name} have no agreement to measure: too few are "
                "valid, or they give no category, evidence or location"
            )
        if wanted and wanted not in possible:
            choices = ", ".join(possible)
            raise InputError(f"the answers cannot be judged by {wanted}; choose from {choices}")
        if wanted:
            return [wanted]
        judged = {
            claim: sum(claim.is_right(cell.agreement) is not None for cell in self.cells)
            for claim in possible
        }
        causes = {claim: n for claim, n in judged.items() if n and claim is not Claim.REGION}
        most = max(causes.values(), default=0)
        cause = next((claim for claim, n in causes.items() if n >= _NEARLY_ALL * most), None)
        chosen = [claim for claim in (cause, Claim.REGION) if claim and judged.get(claim)]
        usual = Claim.CATEGORY if Claim.CATEGORY in possible else possible[-1]
        labelled = (
            claim
            for claim in (usual, *possible)
            if any(claim.is_labelled(cell.agreement) for cell in self.cells)
        )
        return chosen or [next(labelled, usual)]

    def new_rung(
        self, claim: Claim, *, places: int = MOST_PLACES, ask_all: bool = False
    ) -> ThresholdRung:
        """It has no threshold yet, and rival stories do not veto it."""
        # A verdict is on the representative of all the answers, and a judge groups them once.
        may_show = claim is not Claim.HYPOTHESIS and not self.stored.setup.judge
        stopping = StoppingRule.early(self.repeats, may_show=may_show)
        if ask_all or self.needs_all_answers:
            stopping = StoppingRule.never(self.repeats)
        score, most = Score.for_claim(claim, self.signals), places if claim is Claim.REGION else 1
        return ThresholdRung(claim, score, None, stopping, StoryCheck(), most)


def load_bugs(
    database: Database, stored: StoredSetup, repeats: int | None = None, drawn: Collection[str] = ()
) -> Bugs:
    """By default, for the commonest cell size. A `drawn` crash key stands for its bug."""
    if stored.setup.prompt_arm.answers_per_request > 1:
        raise InputError(
            f"{stored.name} gives several answers in one reply, so their agreement is no evidence; "
            "calibrate another arm"
        )
    sizes = [cell.answered if cell.complete else 0 for cell in setup_cells(database, stored)]
    repeats = _checked_repeats(sizes, repeats, stored.name)
    complete = agreements(database, stored, repeats)
    cells = _one_for_each_bug(complete, {*drawn})
    left_out = Counter(incomplete=len(sizes) - len(complete), duplicate=len(complete) - len(cells))
    conditions = conditions_of(database, stored, [cell.agreement for cell in cells])
    if not conditions.code:
        # The certificate will not hold for a crash that comes with code.
        left_out["with_code"] = sum(cell.agreement.has_code for cell in cells)
        cells = [cell for cell in cells if not cell.agreement.has_code]
    summaries = [cell.agreement for cell in cells]
    signals, needs_all = supported_signals(summaries), has_cited_files(database, stored)
    return Bugs(stored, repeats, cells, dict(+left_out), conditions, signals, needs_all)


def conditions_of(
    database: Database, stored: StoredSetup, summaries: Sequence[CellSummary]
) -> Conditions:
    """Code counts as given if most crashes have some, or the answers cite a repository's files."""
    most_have_code = 2 * sum(summary.has_code for summary in summaries) >= max(len(summaries), 1)
    return Conditions(
        code=most_have_code or has_cited_files(database, stored),
        tried_patches=any(summary.fix_share is not None for summary in summaries),
        model_versions=tuple(setup_summary(database, stored).model_versions),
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


def _one_for_each_bug(cells: Sequence[CellAgreement], drawn: set[str]) -> list[CellAgreement]:
    """Crashes are one bug if a chain of shared keys links them.

    A labelled crash stands for its bug. Ties go by a digest, which owes nothing to the answers.
    """
    bugs: DisjointSet[str] = DisjointSet(cell.cell.crash_key for cell in cells)
    for cell in cells:
        for key in cell.agreement.bug_keys:
            bugs.add(key)
            bugs.merge(cell.cell.crash_key, key)

    def preference(cell: CellAgreement) -> tuple[bool, int, str]:
        key = cell.cell.crash_key
        return key in drawn, len(cell.agreement.labelled_on), key

    chosen = {bugs[cell.cell.crash_key]: cell for cell in sorted(cells, key=preference)}
    return sorted(chosen.values(), key=lambda cell: cell.cell.sample_id)
