"""What `monitor` and its page say."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from rich.table import Table

from evaluator.calibration.monitoring import ERROR, Measure, Reading, Versions, Watch
from evaluator.reporting.decision_text import exact_percent, policy_text
from evaluator.reporting.words import counted, number, percent, plain_table, wrapped

ADVICE = (
    "Label a fresh draw of live crashes (`driftgate draw`), and calibrate again. Once a passing "
    "cause is mended, --since starts the watch anew."
)


def moment(stored_time: str) -> str:
    """
    >>> moment("2026-03-04T10:00:07.250000+00:00")
    '2026-03-04 10:00:07 UTC'
    """
    try:
        return f"{datetime.fromisoformat(stored_time):%Y-%m-%d %H:%M:%S %Z}".strip()
    except ValueError:
        return stored_time


def figure_text(measure: Measure, value: float | None) -> str:
    return percent(value) if measure.is_share else number(value)


def calibrated_text(reading: Reading) -> str:
    if reading.measure is ERROR and reading.calibrated is not None:
        return f"at most {exact_percent(reading.calibrated)}"
    return figure_text(reading.measure, reading.calibrated)


def verdict_text(watch: Watch) -> str:
    certified = watch.rule.max_error is not None
    if watch.alarms:
        lost = "The certificate can no longer be relied on."
        return f"ALARM. {lost if certified else 'The live decisions have changed.'}"
    if all(reading.unchecked or not reading.decisions for reading in watch.readings):
        return "No alarm, but no rate could be checked."
    return f"No alarm: nothing shows that {'the certificate' if certified else 'the rule'} fails."


def alarm_texts(watch: Watch) -> list[str]:
    texts = []
    for reading in watch.readings:
        if period := reading.departure:
            measure = reading.measure
            ended = period.last != reading.decisions[-1].decided_at
            texts.append(
                f"{measure.name}: {figure_text(measure, period.value)} in "
                f"{counted(period.count, measure.unit)} since {moment(period.first)}"
                f"{f' (to {moment(period.last)})' if ended else ''}, against "
                f"{calibrated_text(reading)} at calibration."
            )
    before = ", ".join(watch.versions.calibrated)
    against = f"calibration saw {before}" if before else "another answered before it"
    new = watch.versions.new.items()
    return texts + [f"Model version: {name} since {moment(at)}; {against}." for name, at in new]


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
    if "error" in watch.alarms and watch.rule.claim != "hypothesis":
        notes.append("A refutation judges the whole hypothesis, which is more than was certified.")
    return notes


def span_text(watch: Watch) -> str:
    first, last = watch.decisions[0].decided_at, watch.decisions[-1].decided_at
    return f"{counted(len(watch.decisions), 'decision')}, from {moment(first)} to {moment(last)}."


def monitor_text(watch: Watch) -> str:
    table = Table("measure", "calibrated", "live", "counted on", "")
    for reading in watch.readings:
        table.add_row(
            reading.measure.name,
            calibrated_text(reading),
            figure_text(reading.measure, reading.live),
            counted(len(reading.decisions), reading.measure.unit),
            "ALARM" if reading.departure else "",
        )
    paragraphs = [
        [verdict_text(watch), *alarm_texts(watch)],
        [policy_text(watch.rule), span_text(watch)],
        note_texts(watch),
        [ADVICE] if watch.alarms else [],
    ]
    texts = ["\n".join(map(wrapped, lines)) for lines in paragraphs]
    return "\n\n".join(filter(None, (*texts[:2], plain_table(table), *texts[2:])))


def monitor_json(watch: Watch) -> dict[str, Any]:
    alarms = watch.alarms
    return {
        "alarm": bool(alarms),
        "alarms": [{"check": key, "since": since} for key, since in alarms.items()],
        "messages": alarm_texts(watch),
        "notes": note_texts(watch),
        "policy": watch.rule.model_dump(),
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
    }


def _versions_json(versions: Versions) -> dict[str, Any]:
    return {"calibrated": list(versions.calibrated), "first_seen": versions.first_seen}
