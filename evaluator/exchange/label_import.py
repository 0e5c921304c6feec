"""Imports labels and outcomes from a CSV sheet."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from evaluator.code.fixes import read_fix
from evaluator.code.history import Repository
from evaluator.common.clock import now
from evaluator.common.errors import InputError
from evaluator.common.files import check_replaceable
from evaluator.inputs.cells import is_unknown, plain_number, read_time
from evaluator.inputs.rows import Record, list_cell, read_records
from evaluator.setups.categories import DEFAULT_CATEGORIES, category_named, spelling
from evaluator.store.crash_keys import translate_crash_key
from evaluator.store.database import Database
from evaluator.store.decisions import Outcome, add_outcome, all_outcomes, decision_body
from evaluator.store.labels import (
    SAMPLE_FILE,
    Label,
    add_label,
    all_labels,
    hypothesis_key,
    label_history,
    own_truth,
)
from evaluator.store.sweeps import list_sweeps, sweep_setups

log = logging.getLogger(__name__)

COLUMNS = (
    "sample_id",
    "category",
    "locations",
    "fix_commit",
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
_FULL_HASH = re.compile(r"[\da-f]{40,64}")
_CLOCK_SKEW = timedelta(days=1)
_MADE_ID = re.compile(r"-[\da-f]{8}$")
OMITTED = "\n[...]\n"
_ID_COLUMNS = {"sample_id", "crash", "decision_id"}
_LABEL_COLUMNS = {"category", "locations", "fix_commit", "cannot_tell", "verdict", "outcome"}


@dataclass
class Counts:
    labels: int = 0
    outcomes: int = 0
    unlabelled: int = 0
    """Rows left for someone to fill in."""
    already_held: int = 0
    """Rows that repeat what is stored, or are older."""


def import_labels(database: Database, path: Path, author: str, repo: Path = Path()) -> Counts:
    """All or nothing, and a second import adds nothing.

    `author` signs the unsigned rows, and fix commits are read from `repo`.
    """
    if author.strip() in ("", SAMPLE_FILE):
        raise InputError(f"the author must be a person's name, not {author!r}")
    records = list(read_records(path, expected_columns=COLUMNS))
    columns = {column for record in records for column in record.values}
    if not columns & _ID_COLUMNS or not columns & _LABEL_COLUMNS:
        raise InputError(
            f"{path} holds no labels: it needs rows with a sample_id, and a category, locations, "
            "fix_commit or verdict. `driftgate labels export` writes a sheet to start from"
        )
    counts = Counts()
    with database.transaction():
        reader = _SheetReader(database, author.strip(), Repository(repo))
        for record in records:
            entry = reader.read(record)
            if entry is None:
                counts.unlabelled += 1
            elif isinstance(entry, Label) and add_label(database, entry):
                counts.labels += 1
            elif isinstance(entry, Outcome) and add_outcome(database, entry):
                counts.outcomes += 1
            else:
                counts.already_held += 1
    if reader.waiting:
        log.warning(
            "Rows about crashes or decisions that are not in this database: %d. They are kept, and "
            "count once those arrive.",
            reader.waiting,
        )
    return counts


def check_sheet_replaceable(database: Database, path: Path, *, force: bool) -> None:
    def is_imported(sheet: Path) -> bool:
        reader = _SheetReader(database, "", Repository(Path()))
        return all(map(reader.is_stored, read_records(sheet, expected_columns=COLUMNS)))

    expected = "a label sheet that `driftgate labels import` has taken in whole"
    check_replaceable(path, is_imported, expected, force=force, inputs=[database.path])


class _Row:
    """One row of a sheet. Its errors name the value, and the caller adds the line."""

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
    def is_exported(self) -> bool:
        """Whether an export filled in this row. If so, emptying a cell withdraws its value."""
        return bool(self.text("author") and self.text("labelled_at"))

    def empties(self, column: str) -> bool:
        return self.is_exported and column in self._values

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
            fix_commit=self.text("fix_commit"),
        )
        _refuse_mixed(label)
        return label

    def outcome(self) -> Outcome:
        decision_id = self.text("decision_id")
        if not decision_id:
            raise InputError("an outcome, its minutes or its real cause needs a decision_id")
        if any(map(self.text, ("category", "locations", "fix_commit", "verdict"))) or self._flag():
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
        text = self.text("minutes")
        number = text and plain_number("minutes", text, unit="minutes?|mins?")
        return float(number) if number else None

    def _time(self) -> str:
        if (text := self.text("labelled_at")) is None or is_unknown(text):
            return self._now
        time = read_time("labelled_at", text)
        if time > datetime.fromisoformat(self._now) + _CLOCK_SKEW:
            raise InputError(f"labelled_at is {text!r}, which is in the future")
        return time.isoformat(timespec="microseconds")


def _refuse_mixed(label: Label) -> None:
    has_truth = label.category or label.locations or label.fix_commit
    if label.confirmed is not None and not label.hypothesis:
        raise InputError("a verdict needs the hypothesis that it judges")
    if label.hypothesis and has_truth:
        raise InputError(
            "a row judges a hypothesis or gives the true category and locations; use two rows"
        )
    if label.by_model and not label.hypothesis:
        raise InputError("a model-labelled row can only judge a hypothesis; change its author")
    if label.cannot_tell and (has_truth or label.confirmed is not None):
        raise InputError("it says cannot tell, and also gives a label; keep one of the two")


class _SheetReader:
    def __init__(self, database: Database, author: str, repository: Repository) -> None:
        self._database, self._author, self._now = database, author, now()
        self._repository = repository
        self._keys: dict[str, set[str]] = defaultdict(set)
        self._names: dict[str, str] = {}
        for name, key in database.execute("SELECT name, crash_key FROM samples ORDER BY id"):
            self._keys[name].add(key)
            self._names.setdefault(key, name)
        setups = (
            setup for sweep in list_sweeps(database) for setup in sweep_setups(database, sweep)
        )
        names = [name for stored in setups for name in stored.setup.categories]
        self._categories = set(names or DEFAULT_CATEGORIES)
        self._from_labels = {label.category for label in all_labels(database) if label.category}
        self._seen: dict[tuple[str, ...], tuple[Label | Outcome, int]] = {}
        self.waiting = 0

    def read(self, record: Record) -> Label | Outcome | None:
        """None for a row that was left empty."""
        row = _Row(record, self._author, self._now)
        try:
            entry = self._outcome(row) if row.is_outcome else self._label(row)
            if entry:
                self._refuse_contradiction(entry, record.line)
        except InputError as error:
            raise InputError(f"{record.where}: {error}. Nothing was imported") from None
        return entry

    def is_stored(self, record: Record) -> bool:
        """Whether the database has what the row says. A row with no author matches any."""
        row = _Row(record, self._author, self._now)
        if any(row.text(column) for column in record.values if column not in COLUMNS):
            return False  # Someone's notes, or another kind of file.
        if row.is_outcome:
            return _outcome_content(row.outcome()) in self._stored_outcomes
        label = row.label("", "")
        if not (label.says_something or label.fix_commit or row.is_exported):
            return bool(row.text("crash") or row.text("sample_id"))
        if label.category:
            label = replace(label, category=self._category(label.category, strictly=False))
        history = label_history(self._database, self._crash_key(row))
        return any(_covers(stored, label, exactly=row.is_exported) for stored in history)

    @cached_property
    def _stored_outcomes(self) -> set[tuple[object, ...]]:
        return {_outcome_content(outcome) for outcome, _ in all_outcomes(self._database)}

    def _outcome(self, row: _Row) -> Outcome:
        outcome = row.outcome()
        if not decision_body(self._database, outcome.decision_id):
            if not row.is_exported:
                raise InputError(f"there is no decision {outcome.decision_id!r}")
            self.waiting += 1
        return outcome

    def _label(self, row: _Row) -> Label | None:
        label = row.label("", "")
        if not (label.says_something or label.fix_commit or row.is_exported):
            return None
        key = self._crash_key(row)
        known = key in self._names
        self.waiting += not known
        label = replace(
            label,
            crash_key=key,
            sample_id=self._names.get(key) or row.text("sample_id") or key,
            category=label.category and self._category(label.category, strictly=known),
        )
        label = with_fix(self._database, self._repository, label, exported=row.is_exported)
        if not row.text("author"):
            # Losing the author column must not turn a model's verdicts into a person's.
            for stored in label_history(self._database, key):
                signed = replace(label, author=stored.author)
                if stored.by_model and _subject_and_time(stored) == _subject_and_time(signed):
                    label = signed
        if self._was_edited(label):
            # The edit is the importer's own, and no longer the sample file's or a model's.
            author = label.author if label.by_person else self._author
            label = replace(label, author=author, labelled_at=self._now)
        return self._with_stored_fields(label, row)

    def _with_stored_fields(self, label: Label, row: _Row) -> Label:
        """Fill omitted fields from the author's stored label, unless the row emptied them."""
        stored = own_truth(self._database, label.crash_key, label.author)
        if not stored or not (label.category or label.locations):
            return label
        if not label.category and not row.empties("category"):
            label = replace(label, category=stored.category)
        if not label.locations and not row.empties("locations"):
            label = replace(
                label,
                locations=stored.locations,
                fix_commit=stored.fix_commit,
                fix_diff=stored.fix_diff,
                fix_message=stored.fix_message,
            )
        return label

    def _was_edited(self, label: Label) -> bool:
        """Whether an exported row was changed. It then counts as new, despite its old time."""
        exported = [
            stored
            for stored in label_history(self._database, label.crash_key)
            if _subject_and_time(stored) == _subject_and_time(label)
        ]
        return bool(exported) and _content(label) not in map(_content, exported)

    def _crash_key(self, row: _Row) -> str:
        sample_id, given = row.text("sample_id"), row.text("crash")
        keys = self._keys.get(sample_id or "", set())
        if given:
            if not given.lower().startswith(KEY_PREFIX):
                raise InputError(f"the crash {given!r} is not one that an export wrote; empty it")
            key = given.lower().removeprefix(KEY_PREFIX)
            if keys and key not in keys and key in self._names:
                raise InputError(f"the crash {given} is {self._names[key]}, not {sample_id}")
            if key in self._names:
                return key
            trace = row.text("trace") or ""
            # A trace identifies only a crash whose id was made from it, and only if it is whole.
            usable = _MADE_ID.search(sample_id or "") and OMITTED not in trace
            return translate_crash_key(self._database, key, trace if usable else None)
        if len(keys) == 1:
            return next(iter(keys))
        if keys:
            raise InputError(
                f"several crashes are named {sample_id}; keep an export's crash column"
            )
        raise InputError(
            f"there is no sample {sample_id!r}" if sample_id else "it has no sample_id"
        )

    def _category(self, given: str, *, strictly: bool) -> str:
        """Unless `strictly`, accept any name: another database may have other categories."""
        category = category_named(given, self._categories) or category_named(
            given, self._from_labels
        )
        if strictly and not category:
            known = ", ".join(sorted(self._categories))
            raise InputError(f"unknown category {given!r}; choose from {known}")
        return category or given

    def _refuse_contradiction(self, entry: Label | Outcome, line: int) -> None:
        """Of two rows with one author, subject and time, neither is the newer."""
        if isinstance(entry, Label):
            subject = _subject_and_time(entry)
        else:
            subject = (entry.decision_id, entry.recorded_at)
        earlier, earlier_line = self._seen.setdefault(subject, (entry, line))
        if earlier != entry:
            raise InputError(
                f"it contradicts line {earlier_line}; keep one, or give each its own author"
            )


def with_fix(
    database: Database, repository: Repository, label: Label, *, exported: bool = False
) -> Label:
    """Read a label's fix commit. The label's locations stay, unless another fix gave them."""
    if not (revision := label.fix_commit):
        return label
    history = [
        earlier for earlier in label_history(database, label.crash_key) if earlier.fix_commit
    ]
    same = [earlier for earlier in history if earlier.fix_commit == revision]
    if same and label.locations:
        return replace(label, fix_diff=same[-1].fix_diff, fix_message=same[-1].fix_message)
    left_over = any(earlier.locations == label.locations for earlier in history)
    given = () if left_over else label.locations
    try:
        fix = read_fix(repository, revision)
    except InputError as error:
        if exported and given and _FULL_HASH.fullmatch(revision):
            return label  # A colleague's label, whose fix has been read already.
        raise InputError(f"fix_commit: {error} (see --repo)") from None
    of_fix = fix.model_dump(exclude={"category", "locations"})
    return replace(label, locations=given or fix.locations, **of_fix)


def _subject_and_time(label: Label) -> tuple[str, ...]:
    return *label.subject, label.labelled_at


def _content(label: Label) -> tuple[object, ...]:
    return label.category, label.locations, label.confirmed, label.cannot_tell, label.fix_commit


def _covers(stored: Label, label: Label, *, exactly: bool) -> bool:
    """Whether `stored` says all that `label` does. With `exactly`, empty fields count too."""
    if label.by_person and label.author not in ("", stored.author):
        return False
    if hypothesis_key(label.hypothesis) != hypothesis_key(stored.hypothesis):
        return False
    if label.fix_commit and (stored.fix_commit or "").startswith(label.fix_commit.lower()):
        label = replace(label, fix_commit=stored.fix_commit)
        label = replace(label, locations=label.locations or stored.locations)
    pairs = zip(_content(label), _content(stored), strict=True)
    return all(given == kept or (given in (None, ()) and not exactly) for given, kept in pairs)


def _outcome_content(outcome: Outcome) -> tuple[object, ...]:
    return outcome.decision_id, outcome.outcome, outcome.minutes, outcome.real_cause
