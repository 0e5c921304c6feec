"""Turns the `verdict` of imported rows into labels on their hypotheses."""

import logging
from collections import Counter
from dataclasses import replace

from evaluator.common.clock import now
from evaluator.store.database import Database
from evaluator.store.labels import Label, add_label

log = logging.getLogger(__name__)


class ImportedVerdicts:
    def __init__(self, database: Database, author: str) -> None:
        self._database, self._author, self._time = database, author, now()
        self._labels: dict[tuple[str, str, str], Label] = {}
        self._without_hypothesis: list[str] = []

    def add(
        self, sample_row: int, hypothesis: str | None, confirmed: bool, author: str | None
    ) -> None:
        """Without an `author`, the verdict is that of whoever imports it."""
        [(crash_key, sample_id)] = self._database.execute(
            "SELECT crash_key, name FROM samples WHERE id = ?", (sample_row,)
        ).fetchall()
        if not hypothesis:
            self._without_hypothesis.append(sample_id)
            return
        author = author or self._author
        label = Label(
            crash_key, sample_id, author, self._time, hypothesis=hypothesis, confirmed=confirmed
        )
        # The order of the rows must not decide between two verdicts on the same words.
        if self._labels.setdefault(label.subject, label).confirmed != confirmed:
            self._labels[label.subject] = replace(label, confirmed=None, cannot_tell=True)

    def store(self) -> None:
        for label in self._labels.values():
            add_label(self._database, label)

    def log_summary(self) -> None:
        for author, count in Counter(label.author for label in self._labels.values()).items():
            log.info("Verdicts, as labels of %s: %d.", author, count)
        if both := [label.sample_id for label in self._labels.values() if label.cannot_tell]:
            log.warning(
                "Hypotheses that are both confirmed and refuted: %d, such as one on %s. They are "
                "labelled 'cannot tell'.",
                *(len(both), both[0]),
            )
        if self._without_hypothesis:
            log.warning(
                "Verdicts left out, as their answers are invalid or have no hypothesis: %d, such "
                "as one on %s.",
                *(len(self._without_hypothesis), self._without_hypothesis[0]),
            )
