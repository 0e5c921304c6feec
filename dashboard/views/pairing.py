"""Two setups, of this sweep or of any other, compared sample by sample."""

from functools import partial

import streamlit as st

from dashboard import address, parts, reads
from dashboard.context import PageContext
from evaluator.metrics.significance import Difference
from evaluator.metrics.summary import METRICS
from evaluator.reporting.charts.estimates import difference_chart
from evaluator.reporting.comparison_text import conclusions, scope_sentences, shift_sentences
from evaluator.reporting.panels import Panel
from evaluator.reporting.tables import Entry, Table
from evaluator.reporting.words import dollars, number, p_value, signed
from evaluator.results.cache import refresh
from evaluator.results.compare import compare_setups
from evaluator.results.comparison import Comparison
from evaluator.store.sweeps import StoredSetup, list_sweeps, sweep_setups

_DIAMOND = "A diamond is a difference that holds after correcting for all these tests."
_SIDES = ("A, the baseline", "B, the change")


def show(context: PageContext) -> None:
    database = context.database
    others = [sweep for sweep in list_sweeps(database) if sweep.id != context.sweep.id]
    options = context.by_name | {
        f"{sweep.name}: {stored.name}": stored
        for sweep in others
        for stored in sweep_setups(database, sweep)
    }
    if len(options) < 2:
        parts.notice(
            "There is only one setup so far. Sweep another, or this one again, to compare."
        )
        return
    names = {stored.id: name for name, stored in options.items()}
    defaults = _default_pair(context, list(options.values()))
    pair = [
        address.valid_value(side, options, "setup") or names[default.id]
        for side, default in zip("ab", defaults, strict=True)
    ]
    for column, side, label, name in zip(st.columns(2), "ab", _SIDES, pair, strict=True):
        with column:
            address.picker(label, side, list(options), name)
    a, b = (options[name] for name in pair)
    if reads.may_read_all(database, [a, b], "Compare them"):
        for stored in (a, b):
            refresh(database, stored)
        compare = partial(compare_setups, database, a, b)
        _findings(reads.cached(database, [a, b], "comparison", compare, "Pairing the samples"))


def _default_pair(
    context: PageContext, options: list[StoredSetup]
) -> tuple[StoredSetup, StoredSetup]:
    """In a series, the chosen setup and its previous run. `options` starts with this sweep's."""
    chosen, sweep = context.chosen_setup(), context.sweep
    earlier = [
        stored
        for stored in options
        if sweep.series and (stored.sweep.series, stored.name) == (sweep.series, chosen.name)
        if stored.sweep.name < sweep.name
    ]
    if earlier:
        return max(earlier, key=lambda stored: stored.sweep.name), chosen
    return (options[1], chosen) if len(context.setups) == 1 else (options[0], options[1])


def _findings(comparison: Comparison) -> None:
    parts.show("verdict", list(conclusions(comparison)))
    parts.aside(" ".join(scope_sentences(comparison)))
    for warning in comparison.warnings:
        parts.notice(warning, "warning")
    metrics = {key: diff for key, diff in comparison.findings.metrics.items() if diff.samples}
    left, right = st.columns([2, 3], gap="large")
    with left:
        parts.panel(Panel("Paired differences", _DIAMOND, difference_chart(metrics)))
        for sentence in shift_sentences(comparison.findings.shifts):
            parts.aside(sentence)
    with right:
        rows = [_row(key, diff) for key, diff in metrics.items()]
        cost = comparison.per_answer("cost")
        rows.append(["Cost an answer", dollars(cost["a"]), dollars(cost["b"]), "", "", ""])
        parts.table(Table(["Metric", "A", "B", "B − A", "p, corrected", "Samples"], rows))


def _row(key: str, diff: Difference) -> list[str | Entry]:
    interval = "\xa0to\xa0".join(signed(end) for end in (diff.low, diff.high) if end is not None)
    return [
        Entry(METRICS[key].title, METRICS[key].explanation),
        number(diff.a),
        number(diff.b),
        Entry(signed(diff.difference or 0), interval),
        Entry(p_value(diff.p_value), diff.change or ""),
        f"{diff.samples:,}",
    ]
