"""Stores a gate's decisions, and imports its log."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from evaluator.common.errors import InputError, first_problem
from evaluator.exchange.formats import TEXT_ROWS, format_of
from evaluator.gate.decision import Decision
from evaluator.inputs.text import open_text
from evaluator.loading.logged_crashes import logged_documents, opens_as_log
from evaluator.store.database import Database
from evaluator.store.decisions import Outcome, add_decision_row, all_outcomes, decision_body


def add_decision(database: Database, decision: Decision) -> bool:
    """False if the decision is already stored."""
    return add_decision_row(database, decision.as_json(), decision.policy.model_dump_json())


def find_decision(database: Database, decision_id: str) -> Decision | None:
    body = decision_body(database, decision_id)
    return Decision.model_validate(body) if body else None


def decided_outcomes(database: Database) -> Iterator[tuple[Outcome, Decision]]:
    """The outcomes whose decisions are stored, oldest first."""
    return (
        (outcome, Decision.model_validate(body)) for outcome, body in all_outcomes(database) if body
    )


def is_decision_log(path: Path) -> bool:
    if format_of(path) is not TEXT_ROWS:
        return False
    with open_text(path) as stream:
        return opens_as_log(stream)


def import_decisions(database: Database, path: Path) -> int:
    """Import a log in one transaction, and return how many decisions were new."""
    with open_text(path) as stream, database.transaction():
        documents = logged_documents(stream, str(path))
        return sum(add_decision(database, _decision(*logged)) for logged in documents)


def _decision(document: object, where: str) -> Decision:
    try:
        return Decision.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{where} is not a decision: {first_problem(error)}") from None
