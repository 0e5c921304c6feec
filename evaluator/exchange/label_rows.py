"""One label or outcome as a row of a spreadsheet."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from unicodedata import normalize

from evaluator.errors import InputError
from evaluator.inputs.rows import Record, list_cell
from evaluator.setups.categories import spelling
from evaluator.store.decisions import Outcome
from evaluator.store.labels import Label

COLUMNS = (
    "sample_id",
    "category",
    "locations",
    "cannot_tell",
    "hypothesis",
    "verdict",
    "author",
    "labelled_at",
    "decision_id",
    "outcome",
    "minutes",
    "real_cause",
    "crash",
    "trace",
)
# A spreadsheet would read a key such as 12e45 as a number.
KEY_PREFIX = "c-"

_CANNOT_TELL = ("cannottell", "can'ttell", "can’ttell")
_YES = ("yes", "y", "true", "1", "x", "✓", *_CANNOT_TELL)
_NO = ("", "no", "n", "false", "0")
_VERDICTS = {"confirmed": True, "refuted": False}
_MINUTES = re.compile(r"((?:\d+\.?\d*|\.\d+|\d+,\d{1,2})(?:e[+-]?\d+)?)\s*(?:mins?|minutes?)?")
_YEAR_FIRST = re.compile(r"(\d{4})[/.](\d\d)[/.](\d\d)")
_CLOCK_SKEW = timedelta(days=1)


def label_row(label: Label) -> dict[str, Any]:
    verdict = {True: "confirmed", False: "refuted", None: None}[label.confirmed]
    readable = "; ".join(label.locations)
    return {
        "category": label.category,
        "locations": readable if list_cell(readable) == [*label.locations] else label.locations,
        "cannot_tell": "yes" if label.cannot_tell else None,
        "hypothesis": label.hypothesis,
        "verdict": verdict,
        "author": label.author,
        "labelled_at": label.labelled_at,
    }


def outcome_row(outcome: Outcome) -> dict[str, Any]:
    return vars(outcome) | {"labelled_at": outcome.recorded_at}


class Row:
    """A row as someone left it. Its errors name the value; the caller adds the line."""

    def __init__(self, record: Record, author: str, now: str) -> None:
        self._values = record.values
        self._now = now
        self.author = self.text("author") or author

    def text(self, column: str) -> str | None:
        value = self._values.get(column)
        return None if value is None else str(value).strip() or None

    @property
    def is_outcome(self) -> bool:
        return any(map(self.text, ("decision_id", "outcome", "minutes", "real_cause")))

    @property
    def is_stamped(self) -> bool:
        """It came from an export with something in it, so emptying it withdraws that."""
        return bool(self.text("author") and self.text("labelled_at"))

    def label(self, crash_key: str, sample_id: str) -> Label:
        category, verdict = self._word("category"), self._word("verdict")
        hypothesis = self.text("hypothesis")
        cannot_tell = self._flag() or category in _CANNOT_TELL or verdict in _CANNOT_TELL
        if verdict and verdict not in (*_VERDICTS, *_CANNOT_TELL):
            given = self.text("verdict")
            raise InputError(f"the verdict {given!r} is not confirmed, refuted or cannot tell")
        label = Label(
            crash_key,
            sample_id,
            self.author,
            self._time(),
            category=None if category in _CANNOT_TELL else self.text("category"),
            locations=tuple(list_cell(self._values.get("locations"))),
            hypothesis=hypothesis,
            confirmed=_VERDICTS.get(verdict),
            cannot_tell=cannot_tell,
        )
        _refuse_mixed(label)
        return label

    def outcome(self) -> Outcome:
        decision_id = self.text("decision_id")
        if not decision_id:
            raise InputError("an outcome, its minutes or its real cause needs a decision_id")
        if any(map(self.text, ("category", "locations", "verdict"))) or self._flag():
            raise InputError("a row holds an outcome or a label; put the label on a row of its own")
        return Outcome(
            decision_id,
            self._word("outcome"),
            self.author,
            self._time(),
            self._minutes(),
            self.text("real_cause"),
        )

    def _word(self, column: str) -> str:
        return spelling(self.text(column) or "")

    def _flag(self) -> bool:
        word = self._word("cannot_tell")
        if word not in (*_YES, *_NO):
            raise InputError(
                f"cannot_tell is {self.text('cannot_tell')!r}; write yes, or leave it empty"
            )
        return word in _YES

    def _minutes(self) -> float | None:
        if (text := self.text("minutes")) is None:
            return None
        if not (match := _MINUTES.fullmatch(normalize("NFKC", text).lower())):
            raise InputError(f"the minutes are {text!r}; write a plain number, such as 12.5")
        return float(match[1].replace(",", "."))

    def _time(self) -> str:
        if (text := self.text("labelled_at")) is None:
            return self._now
        try:
            time = datetime.fromisoformat(_YEAR_FIRST.sub(r"\1-\2-\3", text.removesuffix(" UTC")))
            time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            raise InputError(
                f"labelled_at is {text!r}; write it as 2025-03-31 14:05, or leave it empty for now"
            ) from None
        if time > datetime.fromisoformat(self._now) + _CLOCK_SKEW:
            raise InputError(f"labelled_at is {text!r}, which is in the future")
        return time.isoformat(timespec="microseconds")


def _refuse_mixed(label: Label) -> None:
    has_truth = label.category or label.locations
    if label.confirmed is not None and not label.hypothesis:
        raise InputError("a verdict needs the hypothesis that it judges")
    if label.hypothesis and has_truth:
        raise InputError(
            "a row judges a hypothesis or gives the true category and locations; use two rows"
        )
    if label.cannot_tell and (has_truth or label.confirmed is not None):
        raise InputError("it says cannot tell, and also gives a label; keep one of the two")
