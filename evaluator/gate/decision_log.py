"""Where decisions are kept: the lines of a gate's log, and the rows of the database."""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from evaluator.common.errors import InputError, first_problem
from evaluator.common.files import check_appendable
from evaluator.exchange.formats import TEXT_ROWS, format_of
from evaluator.gate.decision import Decision
from evaluator.inputs.text import open_text
from evaluator.loading.logged_crashes import logged_documents, opens_as_log
from evaluator.store.database import Database
from evaluator.store.decisions import Outcome, add_decision_row, all_outcomes, decision_body

# A database, a policy, samples or a config. A log may start with anything, once it was cut.
_OTHER_FILE = re.compile(
    rb'SQLite format 3|\{\s*"format": "driftgate-policy"|\{"id":|(?s:.*)^\[\[setup\]\]',
    re.MULTILINE,
)


def add_decision(database: Database, decision: Decision) -> bool:
    """False when it is held already."""
    return add_decision_row(database, decision.as_json(), decision.policy.model_dump_json())


def find_decision(database: Database, decision_id: str) -> Decision | None:
    body = decision_body(database, decision_id)
    return Decision.model_validate(body) if body else None


def decided_outcomes(database: Database) -> Iterator[tuple[Outcome, Decision]]:
    """Oldest first, leaving out those whose decision is not held."""
    return ((one, Decision.model_validate(body)) for one, body in all_outcomes(database) if body)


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


def is_decision_log(path: Path) -> bool:
    if format_of(path) is not TEXT_ROWS:
        return False
    with open_text(path) as stream:
        return opens_as_log(stream)


def import_decisions(database: Database, path: Path) -> int:
    """Take in every whole decision of a log, or none on an error, and return how many were new."""
    with open_text(path) as stream, database.transaction():
        documents = logged_documents(stream, str(path))
        return sum(add_decision(database, _decision(*logged)) for logged in documents)


def _decision(document: object, where: str) -> Decision:
    try:
        return Decision.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{where} is not a decision: {first_problem(error)}") from None
