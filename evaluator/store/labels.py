"""Stores labels. A label belongs to a crash, so it applies in every sweep of that crash."""

import getpass
import json
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from evaluator.store.database import Database

SAMPLE_FILE = "sample file"
"""The author of a sample's own truth. People's labels replace it field by field."""
MODEL_PREFIX = "model-labelled:"
"""Starts the author of a model's verdict, so that the mark travels with every sheet and bundle."""
VERDICT_WORDS = {True: "confirmed", False: "refuted", None: None}


@dataclass(frozen=True, slots=True)
class Label:
    """A crash's truth or, when `hypothesis` is set, a verdict on that hypothesis.

    A label that says nothing withdraws its author's earlier one. "Cannot tell" of the crash
    withdraws their earlier verdicts too.
    """

    crash_key: str
    sample_id: str
    author: str
    labelled_at: str
    """ISO 8601, in UTC."""
    category: str | None = None
    locations: tuple[str, ...] = ()
    hypothesis: str | None = None
    confirmed: bool | None = None
    cannot_tell: bool = False
    fix_commit: str | None = None
    """The fix that the locations came from."""
    fix_diff: str | None = None
    fix_message: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "author", normalised(self.author))

    @property
    def subject(self) -> tuple[str, str, str]:
        """Of the labels with one subject, the newest holds."""
        return self.crash_key, self.author, hypothesis_key(self.hypothesis)

    @property
    def by_model(self) -> bool:
        return self.author.lower().startswith(MODEL_PREFIX)

    @property
    def by_person(self) -> bool:
        return self.author != SAMPLE_FILE and not self.by_model

    @property
    def says_something(self) -> bool:
        return bool(
            self.category or self.locations or self.cannot_tell or self.confirmed is not None
        )


_COLUMNS = ", ".join(field.name for field in fields(Label))


def normalised(text: str) -> str:
    """The same for texts that differ only in spacing, or in how their accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def hypothesis_key(hypothesis: str | None) -> str:
    """What verdicts are looked up by. It is "" for a label on the crash itself."""
    return normalised(hypothesis or "")


def _label(row: tuple[Any, ...]) -> Label:
    locations, hypothesis, confirmed, cannot_tell = row[5:9]
    verdict = None if confirmed is None else bool(confirmed)
    read: list[Any] = [tuple(json.loads(locations)), hypothesis, verdict, bool(cannot_tell)]
    return Label(*row[:5], *read, *row[9:])


def _newest(labels: Iterable[Label]) -> dict[tuple[str, str, str], Label]:
    return {label.subject: label for label in labels}


def _withdrawal(label: Label, time: str) -> Label:
    return Label(label.crash_key, label.sample_id, label.author, time, hypothesis=label.hypothesis)


def crash_labels(database: Database, crash_key: str) -> list[Label]:
    """Each author's current labels on one crash."""
    newest = _newest(label_history(database, crash_key))
    return [label for label in newest.values() if label.says_something]


def own_labels(database: Database, crash_key: str, author: str) -> list[Label]:
    name = normalised(author)
    return [label for label in crash_labels(database, crash_key) if label.author == name]


def own_truth(database: Database, crash_key: str, author: str) -> Label | None:
    """The author's label on the crash itself, and not on a hypothesis."""
    own = own_labels(database, crash_key, author)
    return next((label for label in own if not label.hypothesis), None)


def label_history(database: Database, crash_key: str) -> list[Label]:
    """Every label that one crash has ever had, oldest first."""
    query = f"SELECT {_COLUMNS} FROM labels WHERE crash_key = ? ORDER BY labelled_at, id"
    return [_label(row) for row in database.execute(query, (crash_key,))]


def all_labels(database: Database) -> list[Label]:
    """Each author's current labels on every crash."""
    rows = database.execute(f"SELECT {_COLUMNS} FROM labels ORDER BY labelled_at, id")
    return [label for label in _newest(map(_label, rows)).values() if label.says_something]


def add_label(database: Database, label: Label) -> bool:
    """Store a label. False if its author already has the same label, or a newer one."""
    with database.transaction():
        if label.cannot_tell and not label.hypothesis:
            for verdict in own_labels(database, label.crash_key, label.author):
                if verdict.hypothesis and verdict.labelled_at < label.labelled_at:
                    add_label(database, _withdrawal(verdict, label.labelled_at))
        current = _newest(label_history(database, label.crash_key)).get(label.subject)
        if current is None and not label.says_something:
            return False
        if current and (
            current.labelled_at > label.labelled_at
            or replace(current, labelled_at=label.labelled_at, sample_id=label.sample_id) == label
        ):
            return False
        values: dict[str, Any] = asdict(label) | {"locations": json.dumps(label.locations)}
        database.insert("labels", **values)
        database.execute(
            "UPDATE cells SET revision = revision + 1"
            " WHERE sample_row IN (SELECT id FROM samples WHERE crash_key = ?)",
            (label.crash_key,),
        )
    return True


def withdraw_labels(database: Database, crash_key: str, author: str, time: str) -> None:
    """Withdraw all of one author's labels on a crash, including their verdicts."""
    with database.transaction():
        for label in own_labels(database, crash_key, author):
            add_label(database, _withdrawal(label, time))


def default_author() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        return "unknown"
