"""A whole sweep in one zip file: its plan, samples, prompts, answers and labels."""

import hashlib
import json
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from evaluator.answers.answer import RawAnswer
from evaluator.common.errors import InputError
from evaluator.common.files import replacing
from evaluator.crashes.sample import Sample
from evaluator.exchange.archives import Archive, member_names, opened_archive
from evaluator.exchange.importing import Imported, merge_with_stored
from evaluator.inputs import limits
from evaluator.metrics.agreement import Cutoffs
from evaluator.prompts.prompt import Prompt
from evaluator.results.cache import cell_context
from evaluator.setups.setup import Setup
from evaluator.store import activity
from evaluator.store.answers import Origin, add_answers, answer_origins, raw_answers
from evaluator.store.cells import Cell, add_cited_files, plan_cell, set_prompt, setup_cells
from evaluator.store.database import Database
from evaluator.store.failures import FailedRun, add_failed_runs, failed_runs
from evaluator.store.labels import Label, add_label, label_history
from evaluator.store.plan import register_setup, register_sweep, sweep_samples
from evaluator.store.samples import load_sample, store_sample
from evaluator.store.sweeps import StoredSetup, StoredSweep, sweep_named, sweep_setups

BUNDLE_FORMAT = 1
MAX_BUNDLE_BYTES = 1024 * limits.MEGABYTE
"""The limit on the unpacked size."""

_MANIFEST, _SAMPLES, _CELLS = _MEMBERS = ("driftgate.json", "samples.jsonl", "cells.jsonl")
_SMALLER = "export its answers as .jsonl.gz instead"


class _Line(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _SetupLine(_Line):
    setup: Setup
    instructions: str | None
    state: dict[str, Any]
    spend: activity.Spend


class _Manifest(_Line):
    format: int
    name: str
    series: str | None
    created_at: str
    product_version: str
    cutoffs: Cutoffs
    settings: dict[str, Any]
    setups: list[_SetupLine]
    events: list[activity.Event]
    sha256: dict[str, str]


class _SampleLine(_Line):
    sample: Sample
    crash_key: str
    labels: list[Label]


class _CellLine(_Line):
    setup: str
    sample_id: str
    planned: int = Field(ge=0)
    prompt: Prompt | None
    cited_files: dict[str, str]
    answers: list[tuple[RawAnswer, Origin]]
    failed_runs: list[FailedRun] = []


Line = TypeVar("Line", bound=_Line)


def export_bundle(database: Database, sweep: StoredSweep, path: Path) -> int:
    """Write the bundle and return the number of answers."""
    setups = sweep_setups(database, sweep)
    # Keep the order of the cells, which breaks ties in a report.
    cells = [(stored, cell) for stored in setups for cell in setup_cells(database, stored)]
    cells.sort(key=lambda pair: pair[1].id)
    crash_keys = dict(sorted({cell.sample_row: cell.crash_key for _, cell in cells}.items()))
    samples = (
        _SampleLine(
            sample=load_sample(database, row), crash_key=key, labels=label_history(database, key)
        )
        for row, key in crash_keys.items()
    )
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        checksums = {
            _SAMPLES: _write(archive, _SAMPLES, samples),
            _CELLS: _write(archive, _CELLS, (_cell_line(database, *pair) for pair in cells)),
        }
        manifest = _Manifest(
            format=BUNDLE_FORMAT,
            setups=[_setup_line(database, stored) for stored in setups],
            events=activity.events(database, sweep),
            sha256=checksums,
            **vars(sweep),
        )
        _write(archive, _MANIFEST, [manifest])
    return sum(cell.answered for _, cell in cells)


def _setup_line(database: Database, stored: StoredSetup) -> _SetupLine:
    fields = vars(stored) | {"state": _portable(stored.state)}
    return _SetupLine(spend=activity.spend(database, stored), **fields)


def _portable(state: dict[str, Any]) -> dict[str, Any]:
    """Drop `batch_files`: the next sweep deletes those uploads, so no bundle may name any."""
    return {key: value for key, value in state.items() if key != "batch_files"}


def _cell_line(database: Database, stored: StoredSetup, cell: Cell) -> _CellLine:
    context = cell_context(database, stored, cell.id)
    raws, origins = raw_answers(database, cell.id), answer_origins(database, cell.id)
    return _CellLine(
        setup=stored.name,
        sample_id=cell.sample_id,
        planned=cell.planned,
        prompt=context.prompt,
        cited_files=dict(context.cited_files),
        answers=[(raw, origins[raw.repeat]) for raw in raws],
        failed_runs=failed_runs(database, cell.id),
    )


def _write(archive: zipfile.ZipFile, name: str, lines: Iterable[_Line]) -> str:
    """Write a member and return its checksum. Refuse sizes that `import` would refuse."""
    checksum, size = hashlib.sha256(), sum(member.file_size for member in archive.infolist())
    with archive.open(name, "w") as member:
        for line in lines:
            data = json.dumps(line.model_dump()).encode() + b"\n"
            size += len(data)
            if size > MAX_BUNDLE_BYTES:
                raise limits.too_large("the unpacked bundle", MAX_BUNDLE_BYTES, _SMALLER)
            if len(data) > limits.MAX_LINE_CHARACTERS:
                raise limits.too_large("one sample or cell", limits.MAX_LINE_CHARACTERS, _SMALLER)
            checksum.update(data)
            member.write(data)
    return checksum.hexdigest()


def is_bundle(path: Path) -> bool:
    """A damaged bundle counts, so that importing it says what is missing."""
    return not set(_MEMBERS).isdisjoint(member_names(path))


def is_whole_bundle(path: Path) -> bool:
    return set(member_names(path)) == set(_MEMBERS)


def import_bundle(database: Database, path: Path, name: str | None = None) -> Imported:
    """Import in one transaction. A later bundle of the same sweep adds what is new."""
    with opened_archive(path) as archive:
        manifest = _checked_manifest(archive, path)
        with database.transaction():
            sweep = _restore_sweep(database, manifest, name or manifest.name)
            setups = {
                line.setup.name: _restore_setup(database, sweep, line) for line in manifest.setups
            }
            activity.restore_events(database, sweep, manifest.events)
            digests = {name: digest for name, _, digest in sweep_samples(database, sweep)}
            rows = {
                line.sample.id: _restore_sample(database, line, digests, path)
                for line in _read(archive, _SAMPLES, _SampleLine)
            }
            added = answers = 0
            for line in _read(archive, _CELLS, _CellLine):
                added += _restore_cell(database, setups[line.setup], rows[line.sample_id], line)
                answers += len(line.answers)
    return Imported(sweep, added, answers - added, list(setups.values()))


def _checked_manifest(archive: Archive, path: Path) -> _Manifest:
    names = archive.namelist()
    _refuse_paths_outside(names, path)
    if sum(member.file_size for member in archive.infolist()) > MAX_BUNDLE_BYTES:
        raise limits.too_large(f"{path}, unpacked,", MAX_BUNDLE_BYTES, f"its sender can {_SMALLER}")
    if missing := [name for name in _MEMBERS if name not in names]:
        raise ValueError(f"{missing[0]} is missing")
    with archive.open(_MANIFEST) as member:
        document = json.loads(member.read(limits.MAX_LINE_CHARACTERS))
    if document["format"] > BUNDLE_FORMAT:
        raise InputError(f"{path} was written by a newer driftgate; upgrade driftgate")
    if extra := [name for name in names if name not in _MEMBERS or names.count(name) > 1]:
        raise ValueError(f"{extra[0]!r} does not belong in it")
    manifest = _Manifest.model_validate(document)
    for name in (_SAMPLES, _CELLS):
        with archive.open(name) as member:
            checksum = hashlib.file_digest(member, "sha256")  # type: ignore[call-overload]
        if checksum.hexdigest() != manifest.sha256[name]:
            raise ValueError(f"{name} has changed since it was written")
    return manifest


def _refuse_paths_outside(names: Iterable[str], path: Path) -> None:
    for name in names:
        named = PureWindowsPath(name)  # Accepts both kinds of slash.
        if named.anchor or ".." in named.parts:
            raise InputError(f"{path} is refused: its path {name[:200]!r} leads outside it")


def _read(archive: Archive, name: str, kind: type[Line]) -> Iterator[Line]:
    with archive.open(name) as member:
        while line := member.readline(limits.MAX_LINE_CHARACTERS):
            yield kind.model_validate(json.loads(line))


def _restore_sweep(database: Database, manifest: _Manifest, name: str) -> StoredSweep:
    before = sweep_named(database, name)
    if before and before.created_at != manifest.created_at:
        raise InputError(f"another sweep is named {name} already; give this one a --name")
    series = manifest.series if name == manifest.name else None
    sweep = register_sweep(
        database, name, series=series, cutoffs=manifest.cutoffs, settings=manifest.settings
    )
    database.execute(
        "UPDATE sweeps SET created_at = ?, product_version = ? WHERE id = ?",
        (manifest.created_at, manifest.product_version, sweep.id),
    )
    return replace(sweep, created_at=manifest.created_at, product_version=manifest.product_version)


def _restore_setup(database: Database, sweep: StoredSweep, line: _SetupLine) -> StoredSetup:
    stored = register_setup(database, sweep, line.setup, line.instructions)
    if activity.restore_spend(database, stored, line.spend):
        activity.update_state(database, stored, {"stopped": None} | _portable(line.state))
    # The sender chose the endpoint and judge. Trust them only once a local command names them.
    activity.update_state(database, stored, {"foreign": True})
    return stored


def _restore_sample(
    database: Database, line: _SampleLine, digests: dict[str, str], path: Path
) -> int:
    sample = line.sample
    if program := sample.reproduction:
        _refuse_paths_outside([*program.files, *program.fixed_files], path)
    if digests.setdefault(sample.id, sample.content_digest) != sample.content_digest:
        raise InputError(f"the sweep holds another sample {sample.id}; use a new --name")
    row = store_sample(database, sample, line.crash_key)
    crash_key = database.value("SELECT crash_key FROM samples WHERE id = ?", (row,))
    for label in line.labels:
        add_label(database, replace(label, crash_key=crash_key))
    return row


def _restore_cell(database: Database, stored: StoredSetup, sample_row: int, line: _CellLine) -> int:
    cell_id = plan_cell(database, stored, sample_row, line.planned)
    if line.prompt:
        set_prompt(database, cell_id, line.prompt)
    add_cited_files(database, cell_id, line.cited_files)
    add_failed_runs(database, cell_id, line.failed_runs)
    added = 0
    for raw, origin in line.answers:
        if add_answers(database, cell_id, [raw], origin):
            added += 1
        elif part := merge_with_stored(database, cell_id, raw):
            raise InputError(
                f"{stored.name} already has a different {part} {raw.repeat} to {line.sample_id}; "
                "use a new --name"
            )
    return added
