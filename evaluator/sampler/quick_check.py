"""The quick check's verdict: does a setup give one cause for each of a few crashes?"""

from collections.abc import Collection
from dataclasses import dataclass

from evaluator.results.cache import cell_summaries
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

SAMPLES = 5
REPEATS = 5
FAILS_AT = 2


@dataclass(frozen=True)
class CheckResult:
    setup: str
    samples: int
    unsteady: list[str]
    """The samples whose cause certainty is under 1."""
    unknown: list[str]
    """The samples with no certainty, as they are unfinished or their answers have no category."""

    @property
    def passed(self) -> bool:
        """What could not be measured must not pass for agreement."""
        return (
            len(self.unsteady) + len(self.unknown) < FAILS_AT and len(self.unknown) < self.samples
        )

    def __str__(self) -> str:
        text = (
            f"Check {'passed' if self.passed else 'FAILED'} for {self.setup}: answers disagree on "
            f"the cause of {len(self.unsteady)} of {self.samples} samples"
        )
        if self.unsteady:
            text += f" ({', '.join(self.unsteady)})"
        if self.unknown:
            text += f"; it could not be measured for {', '.join(self.unknown)}"
        return f"{text}. The check fails at {FAILS_AT}."


def check_result(
    database: Database, stored: StoredSetup, sample_ids: Collection[str]
) -> CheckResult:
    certainties = {
        cell.sample_id: cell.cause_certainty
        for _, cell in cell_summaries(database, stored)
        if cell.complete and cell.sample_id in sample_ids and cell.cause_certainty is not None
    }
    return CheckResult(
        stored.name,
        len(sample_ids),
        [name for name, certainty in certainties.items() if certainty < 1],
        sorted(name for name in sample_ids if name not in certainties),
    )
