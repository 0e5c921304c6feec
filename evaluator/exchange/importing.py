"""Imports answers that were recorded elsewhere, in one transaction and without duplicates."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evaluator.answers.answer import RawAnswer
from evaluator.answers.reading import stated_hypothesis
from evaluator.assistants.base import one_line
from evaluator.assistants.envelopes import read_envelope
from evaluator.code.checkout import Checkout
from evaluator.common.digest import digest
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample, redact_sample
from evaluator.exchange.formats import read_logs
from evaluator.exchange.imported_setups import SetupFinder
from evaluator.exchange.logs.entry import REPLAYED, Entry, asked_parts
from evaluator.exchange.logs.samples import SampleFinder
from evaluator.exchange.verdicts import ImportedVerdicts
from evaluator.metrics.agreement import Cutoffs
from evaluator.results.answer_rows import AnswerRow, ExportMetadata, parse_row
from evaluator.setups.setup import Setup
from evaluator.store.answers import Origin, add_answers, add_fix, raw_answer, raw_answers
from evaluator.store.cells import add_cited_files, plan_cell, set_prompt
from evaluator.store.database import Database, storable
from evaluator.store.failures import FailedRun, add_failed_runs
from evaluator.store.labels import default_author
from evaluator.store.plan import register_samples, register_sweep, sweep_samples
from evaluator.store.samples import store_sample
from evaluator.store.sweeps import StoredSetup, StoredSweep, sweep_setups

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Imported:
    sweep: StoredSweep
    added: int
    already_held: int
    setups: list[StoredSetup]
    """The setups that have answers in the files."""


def import_answers(
    database: Database,
    name: str,
    paths: Sequence[Path],
    samples: Sequence[Sample],
    *,
    samples_named: bool = True,
    field_paths: Mapping[str, str] | None = None,
    configured: Sequence[Setup] = (),
    overrides: Mapping[str, Any] | None = None,
    cutoffs: Cutoffs | None = None,
    checkout: Checkout | None = None,
    include: Sequence[str] = (),
    redact: bool = True,
    author: str | None = None,
) -> Imported:
    """`configured` setups and `overrides` say how to read the replies, as by an answer map.

    Samples that the user did not name are stored only where they are answered. The rows'
    verdicts become labels of `author`.
    """

    def prepare(sample: Sample) -> Sample:
        sample = redact_sample(sample) if redact else sample
        return checkout.attach(sample, include) if checkout else sample

    with database.transaction():
        sweep = register_sweep(database, name, cutoffs=cutoffs)
        digests = {name: content for name, _, content in sweep_samples(database, sweep)}
        finder = SampleFinder(samples, digests, prepare)
        setups = SetupFinder(database, sweep, configured, overrides or {})
        verdicts = ImportedVerdicts(database, author or default_author())
        importer = _Importer(database, sweep, finder, setups, checkout, verdicts)
        importer.sample_rows |= register_samples(database, sweep, samples if samples_named else ())
        for entries in read_logs(_distinct_files(paths), field_paths or {}):
            importer.import_log(entries)
        importer.plan_cells()
        verdicts.store()
        sweep = register_sweep(database, name, cutoffs=cutoffs or importer.exported_cutoffs)
    finder.log_summary(samples_named=samples_named)
    importer.log_summary()
    verdicts.log_summary()
    used = [stored for stored in sweep_setups(database, sweep) if stored.id in setups.used_ids]
    return Imported(sweep, importer.added, importer.already_held, used)


def _distinct_files(paths: Sequence[Path]) -> list[Path]:
    """Rows without a repeat are numbered as they come, so a copy of a file would double them."""
    if len(paths) == 1:
        return list(paths)
    by_content = {}
    for path in paths:
        with path.open("rb") as file:
            by_content[hashlib.file_digest(file, "sha256").digest()] = path
    return list(by_content.values())


@dataclass(slots=True)
class _OpenCell:
    id: int
    last_repeat: int = 0
    planned: int = 0
    asked: int | None = None
    """The hash of the cell's logged input."""
    renaming: Mapping[str, str] = field(default_factory=dict)


class _StoredReplies:
    """A cell's replies from before this log. Each matches once, so equal replies all count."""

    def __init__(self, raws: list[RawAnswer]) -> None:
        self._repeats = {raw.repeat for raw in raws}
        self._unmatched = raws

    def match(self, raw: RawAnswer) -> int | None:
        """The repeat of a stored reply equal to this one, if any."""
        text, given = storable(raw.reply.text), raw.reply.response_id or ""
        for position, other in enumerate(self._unmatched):
            stored_id = other.reply.response_id or ""
            replayed = any(response_id.startswith(REPLAYED) for response_id in (stored_id, given))
            if (
                other.reply.text == text
                and (stored_id == given or replayed)
                and _same_patch(other, raw)
            ):
                return self._unmatched.pop(position).repeat
        return None

    def free_repeat(self, wanted: int | None) -> int:
        if wanted is None or wanted in self._repeats:
            wanted = max(self._repeats, default=0) + 1
        self._repeats.add(wanted)
        return wanted


class _Importer:
    def __init__(
        self,
        database: Database,
        sweep: StoredSweep,
        finder: SampleFinder,
        setups: SetupFinder,
        checkout: Checkout | None,
        verdicts: ImportedVerdicts,
    ) -> None:
        self._database, self._sweep, self._finder = database, sweep, finder
        self._setups, self._checkout, self._verdicts = setups, checkout, verdicts
        self.sample_rows: dict[str, int] = {}
        self._cells: dict[tuple[int, str], _OpenCell] = {}
        self._stored_replies: dict[int, _StoredReplies] = {}
        self._requests: Counter[int] = Counter()
        self.added = self.already_held = 0
        self.exported_cutoffs: Cutoffs | None = None
        self._changed_samples: set[str] = set()
        self._mixed: set[tuple[str, int]] = set()
        self._failures: list[str] = []

    def import_log(self, entries: Iterable[Entry]) -> None:
        self._stored_replies.clear()
        self._requests.clear()
        for entry in entries:
            if entry.failure:
                self._note_failure(entry, entry.failure)
                if not entry.fields.get("model"):
                    continue
            try:
                self._import_entry(entry)
            except InputError as error:
                raise InputError(f"{entry.record.where}: {error}") from None

    def _note_failure(self, entry: Entry, reason: str) -> None:
        self._failures.append(f"{entry.record.where}: {one_line(reason)[:200]}")

    def _import_entry(self, entry: Entry) -> None:
        fields = entry.fields
        asked = asked_parts(fields.get("input") or fields.get("trace"))
        given = "" if fields.get("sample_id") is None else str(fields["sample_id"]).strip()
        sample = self._finder.find(given or None, asked, fields.get("request_id"))
        fields = fields | {"sample_id": sample.id} | ({"response": ""} if entry.failure else {})
        row = parse_row(replace(entry.record, values=fields))
        cell = self._cell(row, sample)
        if asked and cell.asked != (latest := hash(tuple(asked))):
            if cell.asked is not None:
                self._mixed.add((sample.id, cell.id))
            cell.asked = latest
        if entry.matched_by_repeat:
            repeat = cell.last_repeat + 1 if row.repeat is None else row.repeat
            cell.last_repeat = max(cell.last_repeat, repeat)
        else:
            self._requests[cell.id] += 1
            repeat = self._requests[cell.id]
            cell.planned = max(cell.planned, repeat)
        setup = self._setups.find(row).setup
        raw = row.as_raw(repeat, setup)
        if entry.failure or self._store_if_failed_run(entry, cell, row, raw):
            return
        if not entry.matched_by_repeat:
            raw = replace(raw, repeat=self._logged_repeat(cell, raw, row.repeat))
        self._store(cell, row, sample, raw)
        if row.verdict is not None:
            hypothesis = stated_hypothesis(raw, setup, cell.renaming)
            self._verdicts.add(
                self.sample_rows[sample.id], hypothesis, row.verdict, row.verdict_author
            )

    def _store_if_failed_run(
        self, entry: Entry, cell: _OpenCell, row: AnswerRow, raw: RawAnswer
    ) -> bool:
        """Record a coding agent's error as a failed request, which is billed but no answer."""
        envelope = read_envelope(row.response or "")
        # Rows of our own export stay answers, so that the import gives the same report.
        if not (envelope and envelope.error) or (row.driftgate and row.driftgate.received_at):
            return False
        self._note_failure(entry, envelope.error)
        stored = raw_answer(self._database, cell.id, raw.repeat)
        if not (stored and _same_reply(stored.reply.text, storable(raw.reply.text))):
            run = FailedRun(raw.repeat, digest(storable(raw.reply.text)), raw.reply.cost)
            add_failed_runs(self._database, cell.id, [run])
        return True

    def _logged_repeat(self, cell: _OpenCell, raw: RawAnswer, wanted: int | None) -> int:
        if cell.id not in self._stored_replies:
            self._stored_replies[cell.id] = _StoredReplies(raw_answers(self._database, cell.id))
        repeat = self._stored_replies[cell.id].match(raw)
        return self._stored_replies[cell.id].free_repeat(wanted) if repeat is None else repeat

    def _store(self, cell: _OpenCell, row: AnswerRow, sample: Sample, raw: RawAnswer) -> None:
        if not add_answers(self._database, cell.id, [raw], _origin(row)):
            cure = "give each answer its own repeat, or use another --name"
            if row.repeat is None:
                cure = "add a repeat column, or name the earlier file first in the same command"
            if part := merge_with_stored(self._database, cell.id, raw):
                raise InputError(
                    f"{row.model} already has a different {part} {raw.repeat} to {row.sample_id}; "
                    f"{cure}"
                )
            self.already_held += 1
            return
        self.added += 1
        if row.driftgate:
            add_cited_files(self._database, cell.id, row.driftgate.cited_files)
        if self._checkout:
            cited = self._checkout.files_cited(f"{raw.message}\n{raw.patch or ''}", sample)
            add_cited_files(self._database, cell.id, cited)

    def _cell(self, row: AnswerRow, sample: Sample) -> _OpenCell:
        stored = self._setups.find(row)
        key = (stored.id, sample.id)
        if sample.id in self._finder.made and sample.id not in self.sample_rows:
            self.sample_rows[sample.id] = store_sample(self._database, sample)
        elif sample.id not in self.sample_rows:
            self.sample_rows |= register_samples(self._database, self._sweep, [sample])
        if key not in self._cells:
            cell_id = plan_cell(self._database, stored, self.sample_rows[sample.id], 0)
            self._cells[key] = _OpenCell(cell_id)
            if row.driftgate:
                self._restore(self._cells[key], sample, row.driftgate)
        return self._cells[key]

    def _restore(self, cell: _OpenCell, sample: Sample, exported: ExportMetadata) -> None:
        cell.planned = exported.planned or 0
        if exported.prompt:
            set_prompt(self._database, cell.id, exported.prompt.as_prompt())
            cell.renaming = exported.prompt.renaming
        if exported.sample_digest not in (None, sample.content_digest):
            self._changed_samples.add(sample.id)
        if exported.cutoffs:
            self.exported_cutoffs = exported.cutoffs

    def plan_cells(self) -> None:
        """An imported cell is complete as it is, unless its file says that more was asked for."""
        if not (self.added or self.already_held):
            raise InputError(f"no request has an answer. {self._failures[0]}")
        asked = (
            "max(?1, answered + (SELECT count(DISTINCT repeat) FROM failed_runs WHERE cell_id = ?2"
            " AND repeat NOT IN (SELECT repeat FROM answers WHERE cell_id = ?2)))"
        )
        self._database.execute_many(
            f"UPDATE cells SET planned = {asked}, revision = revision + 1"
            f" WHERE id = ?2 AND planned < {asked}",
            ((cell.planned, cell.id) for cell in self._cells.values()),
        )

    def log_summary(self) -> None:
        if self._failures:
            log.warning(
                "Requests that failed: %d. They are not answers. The first: %s",
                len(self._failures),
                self._failures[0],
            )
        if self._mixed:
            log.warning(
                "Cells that mix the answers to different prompts: %d, such as %s. Tell the prompts "
                "apart with --map setup=PATH, under a new --name.",
                len(self._mixed),
                min(self._mixed)[0],
            )
        if self._changed_samples:
            log.warning(
                "%d samples, such as %s, differ from those that the answers were given for, so "
                "their metrics may differ too.",
                len(self._changed_samples),
                min(self._changed_samples),
            )


def _origin(row: AnswerRow) -> Origin | None:
    extra = row.driftgate
    if extra and extra.received_at and extra.product_version:
        return Origin(extra.received_at, extra.product_version)
    return None


def merge_with_stored(database: Database, cell_id: int, raw: RawAnswer) -> str | None:
    """Add `raw`'s patch and result to the stored answer, or return the part that conflicts."""
    stored = raw_answer(database, cell_id, raw.repeat)
    if stored is None or not _same_reply(stored.reply.text, storable(raw.reply.text)):
        return "answer"
    if not _same_patch(stored, raw):
        return "patch in answer"
    if {stored.fix_passed, raw.fix_passed} == {True, False}:
        return "fix_passed in answer"
    add_fix(database, cell_id, raw.repeat, raw.patch, raw.fix_passed)
    return None


def _same_patch(stored: RawAnswer, given: RawAnswer) -> bool:
    """Either may lack its patch, and CSV does not keep line endings."""
    if not (stored.patch and given.patch):
        return True
    return stored.patch.splitlines() == storable(given.patch).splitlines()


def _same_reply(first: str, second: str) -> bool:
    """Compare JSON replies by value, since files space them differently."""
    try:
        return first == second or bool(json.loads(first) == json.loads(second))
    except (ValueError, RecursionError):
        return False
