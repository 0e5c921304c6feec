"""Finds or registers the setup that each imported row belongs to."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from evaluator.assistants.naming import name_setups
from evaluator.common.errors import InputError, first_problem
from evaluator.results.answer_rows import AnswerRow
from evaluator.setups.setup import Setup
from evaluator.store.database import Database
from evaluator.store.plan import register_setup
from evaluator.store.sweeps import StoredSetup, StoredSweep, sweep_setups

_HOW_TO_READ = {"answer_map", "categories", "categoriser"}


class SetupFinder:
    def __init__(
        self,
        database: Database,
        sweep: StoredSweep,
        configured: Sequence[Setup],
        overrides: Mapping[str, Any],
    ) -> None:
        self._database, self._sweep = database, sweep
        self._configured, self._overrides = configured, overrides
        self._seen: dict[tuple[object, ...], StoredSetup] = {}
        self._arms: dict[int, str | None] = {}

    @property
    def used_ids(self) -> set[int]:
        """The ids of the setups that the rows belong to."""
        return {stored.id for stored in self._seen.values()}

    def find(self, row: AnswerRow) -> StoredSetup:
        params = row.driftgate.setup.get("params") if row.driftgate else None
        key = (row.setup, row.model, row.arm, row.temperature, str(params))
        if key not in self._seen:
            instructions = row.driftgate.instructions if row.driftgate else None
            setup = self._with_name(row)
            self._forget_failed_judge(setup)
            stored = register_setup(self._database, self._sweep, setup, instructions)
            if row.arm and (arm := self._arms.setdefault(stored.id, row.arm)) != row.arm:
                raise InputError(
                    f"--arm would mix the answers of the arms {arm} and {row.arm}; correct the "
                    "arm column instead"
                )
            self._seen[key] = stored
        return self._seen[key]

    def _forget_failed_judge(self, setup: Setup) -> None:
        """Drop a judge that failed before judging anything, so that a typo can be corrected."""
        for existing in sweep_setups(self._database, self._sweep):
            failed = existing.state.get("stopped") and not existing.state.get("judge")
            if existing.name == setup.name and existing.setup.imported and failed:
                unjudged = existing.setup.model_copy(update={"judge": None})
                register_setup(self._database, self._sweep, unjudged, existing.instructions)

    def _with_name(self, row: AnswerRow) -> Setup:
        setup = self._from_row(row)
        existing = [stored.setup for stored in sweep_setups(self._database, self._sweep)]
        same = [other for other in existing if _same_source(other, setup, named=bool(row.setup))]
        if not same:
            return setup if row.setup else name_setups([setup], existing)[0]
        # Keep the stored analysis settings that this import does not set.
        unset = {*_HOW_TO_READ, "judge"} - setup.model_fields_set
        kept = {key: getattr(same[0], key) for key in unset}
        return setup.model_copy(update=kept | {"name": same[0].name})

    def _from_row(self, row: AnswerRow) -> Setup:
        values = {"name": row.setup or row.model, "model": row.model}
        given = {"arm": row.arm, "temperature": row.temperature}
        try:
            return Setup.model_validate(
                (row.driftgate.setup if row.driftgate else {})
                | values
                | {key: value for key, value in given.items() if value is not None}
                | self._from_config(row)
                | dict(self._overrides)
                | {"imported": True}
            )
        except ValidationError as error:
            raise InputError(first_problem(error)) from None

    def _from_config(self, row: AnswerRow) -> dict[str, Any]:
        if not self._configured:
            return {}
        name = row.setup or row.model
        matches = [setup for setup in self._configured if setup.name == name] or [
            setup for setup in self._configured if setup.model == row.model
        ]
        if len(matches) == 1:
            return matches[0].model_dump(exclude_defaults=True)
        if len(self._configured) == 1:
            return self._configured[0].model_dump(include=_HOW_TO_READ, exclude_defaults=True)
        names = ", ".join(setup.name for setup in self._configured)
        raise InputError(f"cannot tell which of the config's setups ({names}) is {name!r}")


def _same_source(existing: Setup, given: Setup, *, named: bool) -> bool:
    if named or given.name != given.model:
        return existing.name == given.name
    traits = ("model", "arm", "temperature", "params")
    return all(getattr(existing, trait) == getattr(given, trait) for trait in traits)
