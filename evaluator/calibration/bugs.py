"""Loads a setup's answers for calibration, with one crash standing for each bug."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from evaluator.answers.stories import LOCAL_READER
from evaluator.answers.story_judge import JUDGE
from evaluator.common.errors import InputError
from evaluator.gate.binding import Binding, Conditions
from evaluator.gate.rule import StoppingRule, StoryCheck, ThresholdRung
from evaluator.gate.score import WEIGHTS, Claim, Score, supported_signals
from evaluator.metrics.summary import MOST_PLACES
from evaluator.results.cache import CellAgreement, agreements
from evaluator.results.same_bug import bug_names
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
    """Each answer was read with the files that any answer in its cell cites. The gate can do the
    same only once it has them all."""

    @property
    def binding(self) -> Binding:
        return Binding.of(self.stored.setup, self.stored.instructions, with_stories=True)

    @property
    def story_reader(self) -> str | None:
        readers = {cell.agreement.story_reader for cell in self.cells}
        return next((reader for reader in (JUDGE, LOCAL_READER) if reader in readers), None)

    @property
    def claims(self) -> list[Claim]:
        """The claims that the answers give enough for, whether or not they are labelled."""
        signals = {*self.signals}
        explained = any(cell.agreement.directness is not None for cell in self.cells)
        return [
            claim
            for claim in Claim
            if signals & WEIGHTS[claim].keys()
            if "cause_certainty" in signals or not claim.on_category
            if "region_consensus" in signals or not claim.on_region
            if explained or claim is not Claim.HYPOTHESIS
        ]

    def claims_to_certify(self, wanted: Claim | None) -> list[Claim]:
        """A cause and then places, where there are labels to judge them, right or wrong."""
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
    """`repeats` defaults to the commonest cell size. A `drawn` crash stands for its bug."""
    if stored.setup.prompt_arm.answers_per_request > 1:
        raise InputError(
            f"{stored.name} gives several answers in one reply, so their agreement is no evidence; "
            "calibrate another arm"
        )
    sizes = [cell.answered if cell.complete else 0 for cell in setup_cells(database, stored)]
    repeats = _checked_repeats(sizes, repeats, stored.name)
    complete = agreements(database, stored, repeats)
    distinct = _one_for_each_bug(complete, {*drawn})
    # A bug that was answered under other conditions says nothing about these.
    same_version = _of_usual_versions(distinct)
    conditions = conditions_of(database, stored, same_version)
    cells = [cell for cell in same_version if conditions.code or not cell.agreement.has_code]
    left_out = Counter(
        incomplete=len(sizes) - len(complete),
        duplicate=len(complete) - len(distinct),
        other_version=len(distinct) - len(same_version),
        with_code=len(same_version) - len(cells),
    )
    duplicates = _crash_keys(complete) - _crash_keys(distinct)
    if lost := {*drawn} - _crash_keys(cells) - duplicates:
        raise InputError(
            f"{len(lost):,} of the drawn crashes are now unfinished, or differ from the rest of "
            "the sweep in their model version or source code; finish the sweep, or draw again"
        )
    signals = supported_signals(cell.agreement for cell in cells)
    needs_all = has_cited_files(database, stored)
    return Bugs(stored, repeats, cells, dict(+left_out), conditions, signals, needs_all)


def _crash_keys(cells: Sequence[CellAgreement]) -> set[str]:
    return {cell.cell.crash_key for cell in cells}


def conditions_of(
    database: Database, stored: StoredSetup, cells: Sequence[CellAgreement]
) -> Conditions:
    """Code counts as given if most crashes have some, or the assistant had a repository."""
    summaries = [cell.agreement for cell in cells]
    most_have_code = 2 * sum(summary.has_code for summary in summaries) >= max(len(summaries), 1)
    return Conditions(
        code=most_have_code or bool(stored.setup.checkout) or has_cited_files(database, stored),
        tried_patches=any(summary.fix_share is not None for summary in summaries),
        model_versions=tuple(sorted({name for one in summaries for name in one.model_versions})),
    )


def _of_usual_versions(cells: Sequence[CellAgreement]) -> list[CellAgreement]:
    """A version is usual if it is the commonest, or if it answered about most of the bugs."""
    counts = Counter(name for cell in cells for name in cell.agreement.model_versions)
    usual = {name for name, count in counts.items() if 2 * count > len(cells)}
    usual.update(name for name, _ in counts.most_common(1))
    return [cell for cell in cells if usual.issuperset(cell.agreement.model_versions)]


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
    """A labelled crash stands for its bug. Ties go by the crash key, and never by the answers."""

    def preference(cell: CellAgreement) -> tuple[bool, int, str]:
        key = cell.cell.crash_key
        return key in drawn, len(cell.agreement.labelled_on), key

    ranked = sorted(cells, key=preference)
    names = bug_names([[cell.cell.crash_key, *cell.agreement.bug_keys] for cell in ranked])
    chosen = dict(zip(names, ranked, strict=True))
    return sorted(chosen.values(), key=lambda cell: cell.cell.sample_id)
