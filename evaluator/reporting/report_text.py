"""The report as it is printed, within 100 columns."""

import textwrap
from collections.abc import Iterator

from rich.table import Table
from rich.text import Text

from evaluator.metrics.summary import CATEGORY_KAPPA, METRICS
from evaluator.reporting.drift import describe_drift
from evaluator.reporting.notes import notes, unequal_footing
from evaluator.reporting.report import LEAST_STABLE_SHOWN, Report, SetupReport
from evaluator.reporting.words import counted, dollars, number, percent, plain_table, tally, wrapped
from evaluator.results.setup import Estimate, SetupSummary, correctness_keys

_COLUMNS = ("entropy", "jaccard", "falsifiability", "region_consensus")
_NAME_WIDTH = 25
"""What the figures leave. Wrapping it here breaks a long name at a hyphen, and not in a word."""
_TOPICS = {
    "Causes": {
        "cause_certainty": "{number}",
        "story_agreement": "{number}",
        "entropy_corrected": "{number}",
        "meaning_entropy": "{number}",
        "label_disagreement": "in {percent}",
        "confidence": "{number}",
    },
    "Labels": {
        "region_correct": "in {count}",
        "cause_correct": "in {count}",
        "category_correct": "in {count}",
    },
    "Evidence": {
        "jaccard_chance": "{number}",
        "grounded_share": "{percent}{checked}",
        "counter_empty_share": "in {percent}",
        "counter_repeats_share": "in {percent}",
    },
    "Depth": {
        "discriminating_share": "{percent}",
        "run_agreement": "in {percent}",
        "rubric_score": "{whole} of 100",
        "rubric_level": "{number} of 5",
    },
}
_PLACED = {
    *_COLUMNS,
    *("valid_share", "weak_share", "correct", "single_correct"),
    *(key for forms in _TOPICS.values() for key in forms),
}
"""Any other metric is written under "Other"."""
_KEY = (
    "Means over samples, with 95% intervals. Low entropy (in bits) is steady; elsewhere high is "
    "good. Region consensus is the leading place's share of the votes: an answer that names k "
    "places gives each 1/k. Agreement is not correctness."
)


def report_text(report: Report) -> str:
    caveat = unequal_footing([one.summary for one in report.setups])
    sections = [
        _headline(report),
        _table(report) + "\n" + wrapped(f"{_KEY} {caveat}", hang=0),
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
    keys = [*_COLUMNS, *correctness_keys([one.summary for one in report.setups])]
    for key in (*keys, "valid_share"):
        heading = METRICS[key].name.replace(" ", "\n").replace("falsifi", "falsifi-\n")
        table.add_column(heading, justify="right", no_wrap=True)
    for one in report.setups:
        summary = one.summary
        valid = percent(summary.valid / summary.answers if summary.answers else None)
        estimates = (_estimate(summary.metrics[key]) for key in keys)
        table.add_row(Text(textwrap.fill(summary.setup, _NAME_WIDTH)), *estimates, valid)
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
    others = {key: "{number}" for key in METRICS if key not in _PLACED}
    lines = [
        f"{topic + ':':<10}{'; '.join(facts)}"
        for topic, facts in (
            ("Patterns", [tally(summary.patterns)] if summary.patterns else []),
            ("Causes", list(_cause_facts(summary))),
            ("Labels", list(_label_facts(summary))),
            ("Evidence", list(_known(summary, _TOPICS["Evidence"]))),
            ("Depth", list(_depth_facts(summary))),
            ("Other", list(_known(summary, others))),
            ("Usage", list(_usage_facts(one))),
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


def _known(summary: SetupSummary, forms: dict[str, str]) -> Iterator[str]:
    """Each metric whose mean is known, by its name and in its form."""
    for key, form in forms.items():
        mean, samples = summary.metrics[key].mean, summary.metrics[key].samples
        if mean is not None:
            figure = form.format(
                number=number(mean),
                percent=percent(mean),
                whole=round(mean),
                count=f"{round(mean * samples):,} of {samples:,}",
                checked=" of those that could be checked" if summary.unchecked_quotes else "",
            )
            yield f"{METRICS[key].name} {figure}"


def _cause_facts(summary: SetupSummary) -> Iterator[str]:
    if kappa := summary.category_kappa:
        interval = f"{number(kappa.low)} to {number(kappa.high)}"
        yield f"{CATEGORY_KAPPA.name} {number(kappa.mean)} ({interval})"
    yield from _known(summary, _TOPICS["Causes"])


def _label_facts(summary: SetupSummary) -> Iterator[str]:
    yield from _known(summary, _TOPICS["Labels"])
    vote, alone = summary.metrics["correct"], summary.metrics["single_correct"]
    # The two are side by side only when they are of the same samples.
    if alone.samples == vote.samples > 0 and summary.cell_sizes != [1]:
        yield (
            f"on {' or '.join(summary.judged_on)}, the vote is right in {percent(vote.mean)} and "
            f"one answer alone in {percent(alone.mean)}"
        )


def _depth_facts(summary: SetupSummary) -> Iterator[str]:
    if summary.valid and summary.without_check == summary.valid:
        yield "no answer offers a check"
    else:
        lacking = ", counting answers that offer none" if summary.without_check else ""
        yield from _known(summary, {"weak_share": "{percent}" + lacking})
    if summary.runs:
        yield f"ran {counted(sum(summary.runs.values()), 'step')} ({tally(summary.runs)})"
    yield from _known(summary, _TOPICS["Depth"])


def _usage_facts(one: SetupReport) -> Iterator[str]:
    summary = one.summary
    if summary.input_tokens is not None and summary.output_tokens is not None:
        yield f"{summary.input_tokens:,.0f} tokens in, {summary.output_tokens:,.0f} out"
    if summary.latency_s is not None:
        yield f"{summary.latency_s:.1f} s an answer"
    if one.cost_beyond_answers:
        yield f"cost {dollars(one.spend.cost)}"
    elif summary.cost is not None or summary.latency_s is not None:
        yield f"cost {dollars(summary.cost)}"
    if one.spend.reserved:
        yield f"up to {dollars(one.spend.reserved)} more"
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
