"""What people have said of diagnoses and crashes, for the terminal."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from evaluator.gate.labellers import LabellerAgreement
from evaluator.gate.monitoring import LiveRecord
from evaluator.reporting.plain_table import plain_table
from evaluator.reporting.policy_text import exact_percent
from evaluator.reporting.words import UNKNOWN, counted, number, percent, wrapped

_DISPUTES_NAMED = 10


def feedback_text(records: Sequence[LiveRecord]) -> str:
    if not records:
        return "No decision is stored yet. Run `driftgate diagnose`, or import a decision log."
    table = Table()
    table.add_column("setup", overflow="fold")
    table.add_column("rule")
    for heading in ("shown", "confirmed", "refuted", "ignored", "confirmation", "minutes"):
        table.add_column(heading, justify="right", no_wrap=True)
    for record in records:
        error, minutes = record.policy.max_error, record.median_minutes
        table.add_row(
            Text(record.setup),
            record.policy.status if error is None else f"certified {exact_percent(error)}",
            f"{record.shown:,} of {record.decisions:,}",
            *(f"{count:,}" for count in (record.confirmed, record.refuted, record.ignored)),
            percent(record.confirmation_rate),
            UNKNOWN if minutes is None else f"{round(minutes, 1):g}",
        )
    note = (
        "Minutes are the median time to confirm or refute. Outcomes of shown diagnoses are a "
        "biased sample: they monitor the gate, and never certify it."
    )
    return f"{plain_table(table)}\n\n{wrapped(note, hang=0)}"


def labellers_text(agreement: LabellerAgreement) -> str:
    if not agreement.labelled_twice:
        return "No crash has been labelled by two people, so their agreement is unknown."
    kappa = agreement.category_kappa
    beyond_chance = "" if kappa is None else f" (kappa {number(kappa)} on the category)"
    lines = [
        f"Labelled by two people or more: {counted(agreement.labelled_twice, 'crash')}. "
        f"They agree on {percent(agreement.agreement)}{beyond_chance}."
    ]
    if disputed := agreement.disputed:
        more = len(disputed) - _DISPUTES_NAMED
        names = ", ".join(disputed[:_DISPUTES_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        lines.append(f"Disputed, and kept out of calibration: {names}.")
    return "\n".join(map(wrapped, lines))
