"""Ties the rows of a sheet to the crashes, categories and decisions that the database knows."""

from collections import defaultdict
from dataclasses import replace

from evaluator.analysis.labels import SAMPLE_FILE, Label, hypothesis_key
from evaluator.clock import now
from evaluator.crashes.records import Record
from evaluator.errors import InputError
from evaluator.setups.categories import DEFAULT_CATEGORIES, category_named
from evaluator.store.database import Database
from evaluator.store.decisions import Outcome, find_decision
from evaluator.store.label_rows import KEY_PREFIX, Row
from evaluator.store.labels import all_labels, label_history
from evaluator.store.sweeps import list_sweeps, sweep_setups


def _subject(label: Label) -> tuple[str, ...]:
    return label.crash_key, label.author, hypothesis_key(label.hypothesis or ""), label.labelled_at


def _content(label: Label) -> tuple[object, ...]:
    return label.category, label.locations, label.confirmed, label.cannot_tell


class SheetReader:
    def __init__(self, database: Database, author: str) -> None:
        self._database, self._author, self._now = database, author, now()
        self._keys: dict[str, set[str]] = defaultdict(set)
        self._names: dict[str, str] = {}
        for name, key in database.execute("SELECT name, crash_key FROM samples ORDER BY id"):
            self._keys[name].add(key)
            self._names.setdefault(key, name)
        setups = (one for sweep in list_sweeps(database) for one in sweep_setups(database, sweep))
        names = [name for stored in setups for name in stored.setup.categories]
        self._categories = set(names or DEFAULT_CATEGORIES)
        self._from_labels = {label.category for label in all_labels(database) if label.category}
        self._seen: dict[tuple[str, ...], tuple[Label | Outcome, int]] = {}
        self.waiting = 0

    def read(self, record: Record) -> Label | Outcome | None:
        """None for a row that was left empty."""
        row = Row(record, self._author, self._now)
        try:
            entry = self._outcome(row) if row.is_outcome else self._label(row)
            if entry:
                self._refuse_contradiction(entry, record.line)
        except InputError as error:
            raise InputError(f"{record.where}: {error}. Nothing was imported") from None
        return entry

    def _outcome(self, row: Row) -> Outcome:
        outcome = row.outcome()
        if not find_decision(self._database, outcome.decision_id):
            if not row.is_stamped:
                raise InputError(f"there is no decision {outcome.decision_id!r}")
            self.waiting += 1
        return outcome

    def _label(self, row: Row) -> Label | None:
        label = row.label("", "")
        if not label.says_something and not row.is_stamped:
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
        if not self._was_edited(label):
            return label
        # Under the sample file's name, the next sweep would put the file's truth back.
        author = self._author if label.author == SAMPLE_FILE else label.author
        return replace(label, author=author, labelled_at=self._now)

    def _was_edited(self, label: Label) -> bool:
        """An exported row that was changed keeps its old time, yet is newer than any other copy."""
        exported = [
            held
            for held in label_history(self._database, label.crash_key)
            if _subject(held) == _subject(label)
        ]
        return bool(exported) and _content(label) not in map(_content, exported)

    def _crash_key(self, row: Row) -> str:
        sample_id, given = row.text("sample_id"), row.text("crash")
        keys = self._keys.get(sample_id or "", set())
        if given:
            if not given.lower().startswith(KEY_PREFIX):
                raise InputError(f"the crash {given!r} is not one that an export wrote; empty it")
            key = given.lower().removeprefix(KEY_PREFIX)
            if keys and key not in keys and key in self._names:
                raise InputError(f"the crash {given} is {self._names[key]}, not {sample_id}")
            return key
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
        """A crash that no sweep here has asked about may have categories of its own."""
        category = category_named(given, self._categories) or category_named(
            given, self._from_labels
        )
        if strictly and not category:
            known = ", ".join(sorted(self._categories))
            raise InputError(f"unknown category {given!r}; choose from {known}")
        return category or given

    def _refuse_contradiction(self, entry: Label | Outcome, line: int) -> None:
        """Of two rows with one author, subject and time, neither is the newer."""
        subject = (
            _subject(entry) if isinstance(entry, Label) else (entry.decision_id, entry.recorded_at)
        )
        earlier, earlier_line = self._seen.setdefault(subject, (entry, line))
        if earlier != entry:
            raise InputError(
                f"it contradicts line {earlier_line}; keep one, or give each its own author"
            )
