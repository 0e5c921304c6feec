"""Stores raw answers. Everything else about a cell is derived from them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import lru_cache
from typing import Any, NamedTuple

from evaluator.answers.answer import RawAnswer
from evaluator.assistants.base import Provenance, Reply
from evaluator.assistants.envelopes import final_message, with_envelope_usage
from evaluator.common.clock import now
from evaluator.store.database import Database, storable
from evaluator.version import VERSION

_PROVENANCE_FIELDS = [field.name for field in fields(Provenance)]
_ANSWER_COLUMNS = ("repeat", "plain", "part", "patch", "fix_passed")
_REPLY_COLUMNS = (
    *("text", "finish_reason", "input_tokens", "output_tokens"),
    *("latency_s", "cost", "response_id"),
)
_OF_CELL = "FROM answers JOIN provenances ON provenances.id = provenance_id WHERE cell_id = ?"
_SELECT = f"SELECT followups, body, {', '.join((*_ANSWER_COLUMNS, *_REPLY_COLUMNS))} {_OF_CELL}"


class Origin(NamedTuple):
    """When an answer was first stored, and by which version of the product."""

    received_at: str
    product_version: str


def add_answers(
    database: Database, cell_id: int, raws: Sequence[RawAnswer], origin: Origin | None = None
) -> int:
    """Store answers and return how many were new. A repeat that exists is not replaced."""
    origin = origin or Origin(now(), VERSION)
    with database.transaction():
        added = sum(_insert(database, cell_id, raw, origin) for raw in raws)
        if added:
            database.execute(
                "UPDATE cells SET answered = answered + ?, revision = revision + 1 WHERE id = ?",
                (added, cell_id),
            )
    return added


def _insert(database: Database, cell_id: int, raw: RawAnswer, origin: Origin) -> bool:
    row = database.insert(
        "answers",
        if_new=True,
        cell_id=cell_id,
        followups=json.dumps(raw.followups) if raw.followups else None,
        provenance_id=_provenance_row(database, raw.reply.provenance, origin.product_version),
        received_at=origin.received_at,
        **{name: getattr(raw, name) for name in _ANSWER_COLUMNS},
        **{name: getattr(raw.reply, name) for name in _REPLY_COLUMNS},
    )
    return row is not None


def _provenance_row(database: Database, provenance: Provenance | None, version: str) -> int:
    body = "null"
    if provenance:
        body = json.dumps({name: getattr(provenance, name) for name in _PROVENANCE_FIELDS})
    query = "SELECT id FROM provenances WHERE product_version = ? AND body = ?"
    row = database.value(query, (version, body))
    return int(row or database.insert("provenances", product_version=version, body=body))


def set_followups(
    database: Database, cell_id: int, repeat: int, followups: Mapping[str, str]
) -> None:
    """Add a judge's replies or a sandbox result to an answer."""
    with database.transaction():
        database.execute(
            "UPDATE answers SET followups = json_patch(coalesce(followups, '{}'), ?)"
            " WHERE cell_id = ? AND repeat = ?",
            (json.dumps(dict(followups)), cell_id, repeat),
        )
        database.execute("UPDATE cells SET revision = revision + 1 WHERE id = ?", (cell_id,))


def add_fix(
    database: Database, cell_id: int, repeat: int, patch: str | None, fix_passed: bool | None
) -> None:
    """Fill in a stored answer's missing patch or test result, and overwrite neither."""
    with database.transaction():
        if database.execute(
            "UPDATE answers SET patch = coalesce(patch, ?1), fix_passed = coalesce(fix_passed, ?2)"
            " WHERE cell_id = ?3 AND repeat = ?4"
            " AND (patch IS NULL AND ?1 NOT NULL OR fix_passed IS NULL AND ?2 NOT NULL)",
            (patch and storable(patch), fix_passed, cell_id, repeat),
        ).rowcount:
            database.execute("UPDATE cells SET revision = revision + 1 WHERE id = ?", (cell_id,))


def forget_fix_results(database: Database, cell_id: int) -> None:
    with database.transaction():
        database.execute("UPDATE answers SET fix_passed = NULL WHERE cell_id = ?", (cell_id,))
        database.execute("UPDATE cells SET revision = revision + 1 WHERE id = ?", (cell_id,))


def answered_repeats(database: Database, cell_id: int) -> set[int]:
    rows = database.execute("SELECT repeat FROM answers WHERE cell_id = ?", (cell_id,))
    return {repeat for (repeat,) in rows}


@lru_cache(maxsize=64)
def _provenance(body: str) -> Provenance | None:
    values = json.loads(body)
    return Provenance(**values) if values else None


def raw_answers(database: Database, cell_id: int) -> list[RawAnswer]:
    """A cell's answers in repeat order."""
    return [_raw(*row) for row in database.execute(f"{_SELECT} ORDER BY repeat", (cell_id,))]


def raw_answer(database: Database, cell_id: int, repeat: int) -> RawAnswer | None:
    rows = database.execute(f"{_SELECT} AND repeat = ?", (cell_id, repeat)).fetchall()
    return _raw(*rows[0]) if rows else None


def _raw(*row: Any) -> RawAnswer:
    followups, provenance, repeat, plain, part, patch, fix_passed, *reply_fields = row
    reply_fields.append(_provenance(provenance))
    reply = Reply(*reply_fields)
    return RawAnswer(
        repeat,
        # When a reply has several answers, only the first is billed for it.
        reply if part else with_envelope_usage(reply),
        bool(plain),
        part,
        {kind: final_message(text) for kind, text in json.loads(followups or "{}").items()},
        patch,
        None if fix_passed is None else bool(fix_passed),
    )


def answer_origins(database: Database, cell_id: int) -> dict[int, Origin]:
    """The origin of each answer, by repeat."""
    rows = database.execute(f"SELECT repeat, received_at, product_version {_OF_CELL}", (cell_id,))
    return {repeat: Origin(*origin) for repeat, *origin in rows}
