"""The log to which a gate appends its decisions."""

import fcntl
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from evaluator.common.errors import InputError
from evaluator.common.files import check_appendable
from evaluator.gate.decision import Decision

# A database, a policy, samples or a config. A log may start with anything, once it was cut.
_OTHER_FILE = re.compile(
    rb'SQLite format 3|\{\s*"format": "driftgate-policy"|\{"id":|(?s:.*)^\[\[setup\]\]',
    re.MULTILINE,
)


def check_writable(path: Path) -> None:
    check_appendable(path, lambda start: not _OTHER_FILE.match(start), "a log of decisions")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("a").close()
    except OSError as error:
        raise InputError(f"the log {path} cannot be written: {error.strerror}") from error


def append_decision(path: Path, decision: Decision) -> None:
    """One write in append mode, so that the lines of several processes do not mix."""
    line = json.dumps(decision.as_json()).encode() + b"\n"
    with path.open("ab", buffering=0) as stream:
        with suppress(OSError):  # A pipe, or a log that we may not read, has no end to look at.
            fcntl.flock(stream, fcntl.LOCK_EX)
            if os.fstat(stream.fileno()).st_size and _ends_mid_line(path):
                line = b"\n" + line
        written = os.write(stream.fileno(), line)
    if written < len(line):
        raise OSError(f"{path} took only {written} of its {len(line)} bytes; the disk may be full")


def _ends_mid_line(path: Path) -> bool:
    with path.open("rb") as stream:
        stream.seek(-1, os.SEEK_END)
        return stream.read() != b"\n"
