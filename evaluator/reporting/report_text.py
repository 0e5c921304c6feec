"""The report as it is printed, within 100 columns."""

from collections.abc import Iterator

from rich.table import Table
from rich.text import Text

from evaluator.reporting.drift import describe_drift
from evaluator.reporting.notes import notes
from evaluator.reporting.report import LEAST_STABLE_SHOWN, Report, SetupReport
from evaluator.reporting.words import counted, dollars, number, percent, plain_table, tally, wrapped
from evaluator.results.setup import Estimate, SetupSummary

_COLUMNS = {
    "entropy": "entropy\n(bits)",
    "cause_certainty": "cause\ncertainty",
    "jaccard": "evidence\noverlap",
    "falsifiability": "falsifi-\nability",
    "region_consensus": "region\nconsensus",
    "correct": "accuracy",
}
_KEY = (
    "Means over samples, with 95% intervals. Low entropy is steady; elsewhere high is good. "
    "Region consensus is the leading place's share of the votes: an answer that names k places "
    "gives each 1/k. Agreement is not correctness."
)


def report_text(report: Report) -> str:
    sections = [
        _headline(report),
        _table(report) + "\n" + wrapped(_KEY, hang=0),
        *(_details(one) for one in report.setups),
        _least_stable(report),
    ]
    return "\n\n".join(section for section in sections if section)


def _headline(report: Report) -> str:
    summaries = [one.summary for one in report.setups]
    answers = sum(summary.answers for summary in summaries)
    planned = sum(summary.planned for summary in summaries)
    size = counted(answers, "answer")
    if not report.complete:
        size = f"{answers:,} of {counted(planned, 'answer')} (incomplete)"
    return wrapped(f"Sweep {report.sweep.name}: {counted(len(summaries), 'setup')}, {size}")


def _table(report: Report) -> str:
    table = Table()
    table.add_column("setup", overflow="fold")
    for heading in (*_COLUMNS.values(), "valid"):
        table.add_column(heading, justify="right", no_wrap=True)
    for one in report.setups:
        summary = one.summary
        valid = percent(summary.valid / summary.answers if summary.answers else None)
        estimates = (_estimate(summary.metrics[key]) for key in _COLUMNS)
        table.add_row(Text(summary.setup), *estimates, valid)
    return plain_table(table)


def _estimate(estimate: Estimate) -> str:
    lines = [number(estimate.mean)]
    if estimate.low is not None:
        lines.append(f"{number(estimate.low)}-{number(estimate.high)}")
    if estimate.mean is not None and estimate.null_cells:
        lines.append(f"{estimate.null_cells} n/a")
    return "\n".join(lines)


def _details(one: SetupReport) -> str:
    summary = one.summary
    lines = [
        f"{topic + ':':<10}{'; '.join(facts)}"
        for topic, facts in (
            ("Patterns", [tally(summary.patterns)] if summary.patterns else []),
            ("Causes", list(_cause_facts(summary))),
            ("Evidence", list(_evidence_facts(summary))),
            ("Depth", list(_depth_facts(summary))),
            ("Usage", list(_usage_facts(summary))),
        )
        if facts
    ]
    return "\n".join(
        [
            wrapped(f"{summary.setup} on {counted(summary.cells, 'sample')}"),
            *(wrapped(line, indent=2, hang=10) for line in lines),
            *(wrapped(f"* {note}", indent=2) for note in notes(one)),
        ]
    )


def _known(summary: SetupSummary, **phrases: str) -> Iterator[str]:
    """Each phrase, filled in with its metric's mean, where that is known."""
    for key, phrase in phrases.items():
        if (value := summary.metrics[key].mean) is not None:
            yield phrase.format(number=number(value), percent=percent(value), whole=round(value))


def _cause_facts(summary: SetupSummary) -> Iterator[str]:
    if kappa := summary.category_kappa:
        yield f"category kappa {number(kappa.mean)} ({number(kappa.low)} to {number(kappa.high)})"
    yield from _known(
        summary,
        entropy_corrected="corrected entropy {number}",
        meaning_entropy="entropy by meaning {number}",
        label_disagreement="own label disagrees with its text in {percent}",
        confidence="own confidence {number}",
    )
    for key, what in (("category_correct", "category"), ("region_correct", "region")):
        marks = summary.metrics[key]
        if marks.mean is not None:
            yield f"right {what} in {round(marks.mean * marks.samples):,} of {marks.samples:,}"


def _evidence_facts(summary: SetupSummary) -> Iterator[str]:
    quotes = "the quotes that could be checked were" if summary.unchecked_quotes else "quotes"
    return _known(
        summary,
        jaccard_chance="overlap by chance {number}",
        grounded_share=f"{{percent}} of {quotes} found",
        counter_empty_share="counter-evidence empty in {percent}",
        counter_repeats_share="only repeats the evidence in {percent}",
    )


def _depth_facts(summary: SetupSummary) -> Iterator[str]:
    if summary.valid and summary.without_check == summary.valid:
        yield "no answer offers a check"
    elif summary.without_check:
        yield from _known(summary, weak_share="{percent} of answers have a weak check or none")
    else:
        yield from _known(summary, weak_share="{percent} of verification steps are weak")
    if summary.runs:
        yield f"ran {counted(sum(summary.runs.values()), 'step')} ({tally(summary.runs)})"
    yield from _known(
        summary,
        run_agreement="the static score agrees with the run in {percent}",
        rubric_score="rubric {whole} of 100",
        rubric_level="level {number} of 5",
    )


def _usage_facts(summary: SetupSummary) -> Iterator[str]:
    if summary.input_tokens is not None and summary.output_tokens is not None:
        yield f"{summary.input_tokens:,.0f} tokens in, {summary.output_tokens:,.0f} out"
    if summary.latency_s is not None:
        yield f"{summary.latency_s:.1f} s an answer"
    if summary.cost is not None or summary.latency_s is not None:
        yield f"cost {dollars(summary.cost)}"
    if summary.repaired:
        yield f"{counted(summary.repaired, 'answer')} repaired"


def _least_stable(report: Report) -> str:
    cutoffs = report.sweep.cutoffs
    lines = []
    for cell in report.drifting[:LEAST_STABLE_SHOWN]:
        whose = f" ({cell.setup})" if len(report.setups) > 1 else ""
        text = f"{cell.sample_id}{whose} {describe_drift(cell, cutoffs)}"
        lines.append(wrapped(text, indent=2, hang=4))
    return "\n".join(["Least stable samples", *lines]) if lines else ""
