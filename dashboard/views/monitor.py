"""Whether a live rule's decisions still look as they did at calibration."""

from dashboard import address, parts
from dashboard.launch import LaunchOptions
from evaluator.calibration.monitoring import Reading, live_rules, watch
from evaluator.reporting import monitor_text as words
from evaluator.reporting.charts.monitor import reading_chart
from evaluator.reporting.decision_text import policy_text
from evaluator.reporting.panels import Panel
from evaluator.store.database import Database, open_database
from evaluator.store.decisions import live_decisions

_NOTHING_YET = (
    "No decision is stored yet. They come from `driftgate diagnose` and `driftgate serve`, or from "
    "a gate's log through `driftgate import`."
)


def show(launch: LaunchOptions) -> None:
    parts.title(
        "Does the certificate still hold?",
        "Each dot is a stretch of live decisions. The dashed line is the figure at calibration, "
        "and a shaded stretch raised an alarm.",
    )
    if not launch.database.exists():
        parts.notice(_NOTHING_YET)
        return
    with open_database(launch.database) as database:
        _show(launch, database)


def _show(launch: LaunchOptions, database: Database) -> None:
    rules = live_rules(database)
    if not rules:
        parts.notice(_NOTHING_YET)
        return
    given = launch.policy.summary() if launch.policy else None
    default = next((name for name, (_, rule) in rules.items() if rule == given), next(iter(rules)))
    name = address.valid_value("rule", rules) or default
    address.picker("Rule", "rule", list(rules), name, width=560)
    setup, rule = rules[name]
    decisions = live_decisions(database, rule.id, setup=setup)
    status = watch(decisions, rule, launch.policy if rule == given else None)
    parts.notice(words.verdict_text(status), "warning" if status.alarms else "info")
    for alarm in words.alarm_texts(status):
        parts.notice(alarm, "warning")
    parts.aside(f"{policy_text(rule)} {words.span_text(status)}")
    parts.panels([_panel(reading) for reading in status.readings])
    for note in words.note_texts(status):
        parts.aside(note)
    if rule.id and rule != given:
        parts.aside("To check the rest, start the dashboard with this rule's --policy.")
    if status.alarms:
        parts.aside(words.ADVICE)


def _panel(reading: Reading) -> Panel:
    measure = reading.measure
    hint = f"{words.figure_text(measure, reading.live)} overall"
    if reading.calibrated is not None:
        hint += f"; calibrated: {words.calibrated_text(reading)}"
    figure = reading_chart(reading) if reading.decisions else None
    absence = f"No {measure.unit} tells yet."
    return Panel(measure.name, measure.meaning, figure, absence, hint if figure else "")
