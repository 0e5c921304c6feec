"""What `feedback`, `monitor` and the Monitor page say."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from evaluator.calibration.feedback import LiveRecord
from evaluator.calibration.monitoring import Measure, Reading, Versions, Watch
from evaluator.reporting.decision_text import exact_percent, policy_text
from evaluator.reporting.words import UNKNOWN, counted, number, percent, plain_table, wrapped

ADVICE = (
    "Label a fresh draw of live crashes (`driftgate draw`), and calibrate again. Once a passing "
    "cause is mended, {since} starts the watch anew."
)


def time_text(stored_time: str) -> str:
    """
    >>> time_text("2026-03-04T10:00:07.250000+00:00")
    '2026-03-04 10:00:07 UTC'
    """
    try:
        return f"{datetime.fromisoformat(stored_time):%Y-%m-%d %H:%M:%S %Z}".strip()
    except ValueError:
        return stored_time


def figure_text(measure: Measure, value: float | None) -> str:
    return percent(value) if measure.is_share else number(value)


def calibrated_text(reading: Reading) -> str:
    if reading.measure.is_error and reading.calibrated is not None:
        return f"at most {exact_percent(reading.calibrated)}"
    return figure_text(reading.measure, reading.calibrated)


def verdict_text(watch: Watch) -> str:
    certified = watch.is_certified
    if watch.alarms:
        lost = "The certificate can no longer be relied on."
        return f"ALARM. {lost if certified else 'The live decisions have changed.'}"
    if watch.unchecked:
        return f"Could not be checked: {watch.unchecked}."
    return f"No alarm: nothing shows that {'the certificate' if certified else 'the rule'} fails."


def alarm_texts(watch: Watch) -> list[str]:
    texts = []
    for reading in watch.readings:
        if period := reading.departure:
            measure = reading.measure
            texts.append(
                f"{measure.name}: {figure_text(measure, period.value)} in "
                f"{counted(period.count, measure.unit)} since {time_text(period.first)}"
                f"{f' (to {time_text(period.last)})' if reading.has_recovered else ''}, against "
                f"{calibrated_text(reading)} at calibration."
            )
    before = ", ".join(watch.versions.calibrated)
    against = f"calibration saw {before}" if before else "another answered before it"
    new = watch.versions.new.items()
    return texts + [f"Model version: {name} since {time_text(at)}; {against}." for name, at in new]


def note_texts(watch: Watch) -> list[str]:
    notes = [
        f"{reading.measure.name}: not checked, as {reading.unchecked}."
        for reading in watch.readings
        if reading.unchecked
    ]
    if not watch.versions.first_seen:
        notes.append("Model version: not checked, as no reply named one.")
    if watch.cut_short:
        notes.append(
            f"{counted(watch.cut_short, 'decision')} ran out of time or of answers, and so count "
            "in neither coverage nor scores."
        )
    if watch.alarms and (share := watch.dominant_share):
        notes.append(f"One crash makes up {percent(share)} of the decisions, which may explain it.")
    if watch.is_certified and watch.uncertified:
        notes.append(
            f"Shown without a certificate: {counted(watch.uncertified, 'decision')}. Their "
            "outcomes are tested apart from the others, against the same error."
        )
    of_category = any(rung.claim in ("category", "both") for rung in watch.rungs)
    if "error" in watch.alarms and of_category:
        notes.append("A refutation judges the whole hypothesis, which is more than was certified.")
    return notes


def rung_texts(watch: Watch) -> list[str]:
    """A rung is described by its certificate, if it has ever had one."""
    certified_last = sorted(watch.rungs, key=lambda rung: rung.max_error is not None)
    by_claim = {rung.claim: rung for rung in (*watch.rungs, *certified_last)}
    return [policy_text(rung) for rung in by_claim.values()]


def span_text(watch: Watch) -> str:
    first, last = (time_text(watch.decisions[end].decided_at) for end in (0, -1))
    return f"{counted(len(watch.decisions), 'decision')}, from {first} to {last}."


def monitor_text(watch: Watch) -> str:
    rows = (
        [
            reading.measure.name,
            calibrated_text(reading),
            figure_text(reading.measure, reading.live),
            counted(len(reading.decisions), reading.measure.unit),
            "ALARM" if reading.departure else "",
        ]
        for reading in watch.readings
    )
    table = plain_table(("measure", "calibrated", "live", "counted on", ""), rows, left=range(5))
    paragraphs = [
        [verdict_text(watch), *alarm_texts(watch)],
        [*rung_texts(watch), span_text(watch)],
        note_texts(watch),
        [ADVICE.format(since="--since")] if watch.alarms else [],
    ]
    texts = ["\n".join(map(wrapped, lines)) for lines in paragraphs]
    return "\n\n".join(filter(None, (*texts[:2], table, *texts[2:])))


def monitor_json(watch: Watch) -> dict[str, Any]:
    alarms = watch.alarms
    return {
        "status": watch.status,
        "alarm": bool(alarms),
        "alarms": [{"check": key, "since": since} for key, since in alarms.items()],
        "messages": alarm_texts(watch),
        "notes": note_texts(watch),
        "policy": watch.rungs[0].model_dump(),
        "rungs": [rung.model_dump() for rung in watch.rungs],
        "decisions": len(watch.decisions),
        "cut_short": watch.cut_short,
        "checks": {reading.measure.key: _reading_json(reading) for reading in watch.readings}
        | {"model_version": _versions_json(watch.versions)},
    }


def _reading_json(reading: Reading) -> dict[str, Any]:
    return {
        "calibrated": reading.calibrated,
        "live": reading.live,
        "count": len(reading.decisions),
        "unchecked": reading.unchecked,
        "departure": reading.departure and asdict(reading.departure),
        "recovered": reading.has_recovered,
    }


def _versions_json(versions: Versions) -> dict[str, Any]:
    return {"calibrated": list(versions.calibrated), "first_seen": versions.first_seen}


def feedback_text(records: Sequence[LiveRecord]) -> str:
    if not records:
        return "No decision is stored yet. Run `driftgate diagnose`, or import a decision log."
    of_policy: Counter[tuple[str, str | None]] = Counter()
    for record in records:
        of_policy[record.setup, record.policy.id] += record.decisions
    rows = []
    for record in records:
        error, minutes = record.policy.max_error, record.median_minutes
        rule = record.policy.status if error is None else f"certified {exact_percent(error)}"
        row = [
            record.setup,
            f"{rule}, places" if record.policy.claim == "region" else rule,
            f"{record.shown:,} of {of_policy[record.setup, record.policy.id]:,}",
            *(f"{count:,}" for count in (record.confirmed, record.refuted, record.ignored)),
            percent(record.confirmation_rate),
            UNKNOWN if minutes is None else f"{round(minutes, 1):g}",
        ]
        rows.append(row)
    figures = ("shown", "confirmed", "refuted", "ignored", "confirmation", "minutes")
    table = plain_table(("setup", "rule", *figures), rows, left=(0, 1))
    note = (
        "Minutes are the median time to confirm or refute. Outcomes of what was shown are a "
        "biased sample: they monitor the gate, and never certify it."
    )
    return f"{table}\n\n{wrapped(note, hang=0)}"
