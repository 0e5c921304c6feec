"""What `report --policy` adds: the policy's verdicts on a sweep's stored answers."""

from dataclasses import asdict
from typing import Any

from evaluator.calibration.certify import error_floor
from evaluator.calibration.verdicts import VerdictTotals, cell_verdicts, reasons_not_certified
from evaluator.gate.policy import Policy
from evaluator.reporting.decision_text import exact_percent, policy_text
from evaluator.reporting.words import counted, percent, wrapped
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSweep

_BEYOND_CHANCE = 0.95


class PolicyReplay:
    def __init__(self, database: Database, sweep: StoredSweep, policy: Policy) -> None:
        self._policy = policy
        self.verdicts = cell_verdicts(database, sweep, policy)
        self.totals = VerdictTotals.of(self.verdicts.values())
        differences = reasons_not_certified(database, sweep, policy)
        self._holds = not differences
        self.warnings = self._excess_error()
        self.warnings += [f"The certificate does not hold: {why}." for why in differences]

    @property
    def certified(self) -> bool:
        return bool(self._policy.summary().max_error) and not self.warnings

    def as_json(self) -> dict[str, Any]:
        rates = {"coverage": self.totals.coverage, "shown_error": self.totals.shown_error}
        return {
            "policy": self._policy.summary(holds=self._holds).model_dump(),
            "replay": asdict(self.totals) | rates,
        }

    def text(self) -> str:
        policy, totals = self._policy, self.totals
        lines = [f"Warning: {warning}" for warning in self.warnings]
        claims = [rung.claim for rung in policy.rungs if rung.threshold] or [policy.rungs[0].claim]
        lines += [policy_text(policy.summary(claim, holds=self._holds)) for claim in claims]
        if totals.cells:
            used = sum(cell.answers_used for cell in self.verdicts.values()) / totals.cells
            lines.append(
                f"For {policy.setup.name} it shows a cause for {totals.shown - totals.located:,} "
                f"and places alone for {totals.located:,} of {counted(totals.cells, 'cell')} "
                f"({percent(totals.coverage)}), and uses {used:.1f} of {policy.repeats} "
                "answers on average."
            )
        if totals.judged:
            lines.append(
                f"Wrong among the {totals.judged:,} shown that are labelled: {totals.wrong:,} "
                f"({percent(totals.shown_error)})."
            )
        return "\n".join(map(wrapped, lines))

    def _excess_error(self) -> list[str]:
        """A warning if more verdicts are wrong than was certified."""
        totals = self.totals
        certified, error = self._policy.summary().max_error, totals.shown_error
        if certified is None or error is None or error <= certified:
            return []
        found = (
            f"{totals.wrong:,} of the {totals.judged:,} labelled verdicts that the policy shows "
            f"are wrong ({percent(error)}), above the {exact_percent(certified)} that was "
            "certified."
        )
        if error_floor(totals.wrong, totals.judged, _BEYOND_CHANCE) > certified:
            return [f"{found} The certificate does not hold for these crashes: calibrate again."]
        return [f"{found} So few could still be chance."]
