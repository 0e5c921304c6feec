"""The samples file of a harvest, and beside it a hidden list of the commits that were dropped."""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from evaluator.common.digest import digest
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample


@contextmanager
def open_output(out: Path, settings: str) -> Iterator["HarvestOutput"]:
    """Lock the file against other harvests. `settings` is the digest stored with each drop."""
    is_new = not out.exists()
    if not (is_new or out.is_file()):
        raise InputError(f"{out} is not an ordinary file; name another")
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another harvest is writing {out}; wait for it, or name another file"
            ) from None
        yield HarvestOutput(out, settings, is_new)


class HarvestOutput:
    def __init__(self, out: Path, settings: str, is_new: bool) -> None:
        self._out, self._notes = out, out.with_name(f".{out.name}.dropped")
        self._settings = settings
        self.fixes: set[str] = set()
        self._ids: set[str] = set()
        self._edits: set[str] = set()
        if is_new:
            self._notes.unlink(missing_ok=True)
        self._read_samples()
        self._notes.touch()
        self.dropped: dict[str, dict[str, Any]] = {}
        for line in self._notes.read_bytes().splitlines():
            with suppress(ValueError):  # A note that was cut short only costs a second try.
                note = json.loads(line)
                if note["settings"] == settings:
                    self.dropped[note["commit"]] = note

    def keep(self, sample: Sample) -> bool:
        """False for a fix that another branch had too, which would count one crash twice."""
        truth = sample.truth
        assert truth is not None
        assert truth.fix_commit is not None
        if sample.id in self._ids or _edit_digest(truth.fix_diff) in self._edits:
            return False
        _append(self._out, sample.model_dump(mode="json", exclude_defaults=True))
        self._remember(sample.id, truth.fix_commit, truth.fix_diff)
        return True

    def drop(self, commit: str, reason: str, detail: str) -> None:
        note = {"commit": commit, "reason": reason, "detail": detail, "settings": self._settings}
        _append(self._notes, note)

    def _read_samples(self) -> None:
        """Nothing is written until the whole file is known to be a harvest's."""
        with self._out.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    row: Any = json.loads(line) if line.strip() else None
                except (ValueError, RecursionError):
                    if not (_is_cut_short(line) and (self.fixes or self._notes.exists())):
                        raise InputError(
                            f"{self._out} line {number} is not a harvested sample; "
                            "name another file"
                        ) from None
                    os.truncate(self._out, file.tell() - len(line))
                    return
                if _is_harvested(row):
                    self._remember(
                        row["id"], row["truth"]["fix_commit"], row["truth"].get("fix_diff")
                    )
                elif line.strip():
                    raise InputError(
                        f"{self._out} holds samples that were not harvested; name another file"
                    )

    def _remember(self, sample_id: str, fix: str, diff: str | None) -> None:
        self._ids.add(sample_id)
        self.fixes.add(fix)
        self._edits.add(_edit_digest(diff))


def _is_harvested(row: Any) -> bool:
    """A sample that the user wrote may name its fix too, but not with both whole hashes."""
    match row:
        case {"id": str(), "commit": str(parent), "truth": {"fix_commit": str(fix)} as truth}:
            are_hashes = all(re.fullmatch(r"[0-9a-f]{40,64}", commit) for commit in (parent, fix))
            return are_hashes and isinstance(truth.get("fix_diff", ""), str) and len(truth) > 1
    return False


def _is_cut_short(line: bytes) -> bool:
    """Whether it could be the start of a sample that a killed harvest was writing."""
    opening = b'{"id": "'
    starts_alike = line.startswith(opening) or opening.startswith(line)
    return starts_alike and line.isascii() and not line.endswith(b"\n")


def _edit_digest(diff: str | None) -> str:
    return digest(re.findall(r"(?m)^[-+].*", diff or ""))


def _append(path: Path, row: dict[str, Any]) -> None:
    """Add the whole line, or leave the file as it was."""
    size = path.stat().st_size
    try:
        with path.open("a+b") as file:
            is_unended = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write((b"\n" if is_unended else b"") + json.dumps(row).encode() + b"\n")
    except OSError as error:
        with suppress(OSError):
            os.truncate(path, size)
        raise OSError(error.errno, f"not written: {error.strerror}", str(path)) from error
