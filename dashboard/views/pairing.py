"""Two setups, of this sweep or of any other, compared sample by sample."""

import streamlit as st

from dashboard import effort, parts
from dashboard.visit import Visit
from evaluator.metrics.comparison import Difference
from evaluator.metrics.summary import METRICS
from evaluator.reporting.charts.estimates import difference_chart
from evaluator.reporting.comparison_text import conclusions, shift_sentences
from evaluator.reporting.panels import Panel
from evaluator.reporting.tables import Entry, Table
from evaluator.reporting.words import counted, dollars, number, p_value, tally
from evaluator.results.cache import refresh, revisions
from evaluator.results.compare import compare_setups
from evaluator.results.comparison import Comparison
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup, list_sweeps, sweep_setups


def show(visit: Visit) -> None:
    database = visit.database
    others = [sweep for sweep in list_sweeps(database) if sweep.id != visit.sweep.id]
    options = visit.by_name | {
        f"{sweep.name}: {stored.name}": stored
        for sweep in others
        for stored in sweep_setups(database, sweep)
    }
    if len(options) < 2:
        parts.notice(
            "There is only one setup so far. Sweep another, or this one again, to compare."
        )
        return
    # With one setup in this sweep, it is the change and the other sweep is the baseline.
    first = int(len(visit.setups) == 1)
    left, right = st.columns(2)
    a = options[left.selectbox("A, the baseline", list(options), first)]
    b = options[right.selectbox("B, the change", list(options), 1 - first)]
    if effort.may_read_all(database, [a, b], "Compare them"):
        for stored in (a, b):
            refresh(database, stored)
        _findings(_compared(revisions(database, [a, b]), database, a, b))


@st.cache_resource(max_entries=32, show_spinner="Pairing the samples")
def _compared(version: object, _database: Database, _a: StoredSetup, _b: StoredSetup) -> Comparison:
    return compare_setups(_database, _a, _b)


def _findings(comparison: Comparison) -> None:
    parts.show("verdict", list(conclusions(comparison)))
    for warning in comparison.warnings:
        parts.notice(warning, "warning")
    metrics = {key: one for key, one in comparison.findings.metrics.items() if one.samples}
    left, right = st.columns([2, 3], gap="large")
    with left:
        parts.panel(Panel("Paired differences", _basis(comparison), difference_chart(metrics)))
        for sentence in shift_sentences(comparison.findings.shifts):
            parts.aside(sentence)
    with right:
        rows = [_row(key, one) for key, one in metrics.items()]
        cost = comparison.per_answer("cost")
        rows.append(["Cost an answer", dollars(cost["a"]), dollars(cost["b"]), "", ""])
        parts.table(Table(["Metric", "A", "B", "B − A", "p, corrected"], rows))


def _basis(comparison: Comparison) -> str:
    left_out = {name.replace("_", " "): n for name, n in vars(comparison.left_out).items() if n}
    return (
        f"On the {counted(comparison.samples, 'sample')} that both have finished, at equal numbers "
        "of answers. A diamond is a difference that holds after correcting for all these tests."
        + (f" Left out: {tally(left_out)}." if left_out else "")
    )


def _row(key: str, one: Difference) -> list[str | Entry]:
    interval = "" if one.low is None else f"{one.low:+z.2f}\xa0to\xa0{one.high:+z.2f}"
    return [
        Entry(METRICS[key].title, METRICS[key].explanation),
        number(one.a),
        number(one.b),
        Entry(f"{one.difference:+z.2f}", interval),
        Entry(p_value(one.p_value), one.change or ""),
    ]
