"""The report as it is printed, within 100 columns."""

import shlex
import textwrap
from collections.abc import Iterable, Iterator

from evaluator.metrics.summary import CATEGORY_KAPPA, HEADLINE_METRICS, METRICS
from evaluator.reporting.drift import describe_drift
from evaluator.reporting.notes import comparability_caveat, notes
from evaluator.reporting.report import LEAST_STABLE_SHOWN, Report, SetupReport
from evaluator.reporting.words import (
    WIDTH,
    counted,
    dollars,
    hits,
    interval,
    number,
    percent,
    plain_table,
    tally,
    wrapped,
)
from evaluator.results.setup import FIX_METRICS, Estimate, SetupSummary, correctness_keys

_COLUMN_WIDTH = 11
_MOST_COLUMNS = 6
"""Of metrics. More would leave a setup's name too little room."""
_NOTES_SHOWN = 3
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
    *HEADLINE_METRICS,
    *FIX_METRICS,
    *("valid_share", "weak_share", "correct", "single_correct"),
    *(key for forms in _TOPICS.values() for key in forms),
}
"""Any other metric is written under "Other"."""
_KEY = "Means over samples, with 95% intervals. Low entropy is steady; elsewhere high is good."
_LONG_KEY = (
    "Entropy is in bits. Place consensus is the leading place's share of the votes: an answer "
    "that names k places gives each 1/k. Agreement is not correctness."
)


def report_text(report: Report, *, details: bool = False) -> str:
    columns = _columns(report.summaries)
    key = (_KEY, _LONG_KEY if details else "", comparability_caveat(report.summaries))
    sections = [
        _headline(report),
        _table(report, columns) + "\n" + wrapped(" ".join(filter(None, key)), hang=0),
        *(_details(setup) if details else _brief(setup, columns) for setup in report.setups),
        _least_stable(report),
        "" if details else _pointer_to_details(report),
    ]
    return "\n\n".join(section for section in sections if section)


def _headline(report: Report) -> str:
    answers = sum(summary.answers for summary in report.summaries)
    planned = sum(summary.planned for summary in report.summaries)
    size = counted(answers, "answer")
    if not report.complete:
        size = f"{answers:,} of {counted(planned, 'answer')} (incomplete)"
    return wrapped(f"Sweep {report.sweep.name}: {counted(len(report.setups), 'setup')}, {size}")


def _columns(summaries: list[SetupSummary]) -> list[str]:
    """The metrics that some setup has. The last two about fixes come only if there is room."""
    wanted = (*HEADLINE_METRICS, *correctness_keys(summaries), *FIX_METRICS)
    known = [key for key in wanted if any(each.metrics[key].samples for each in summaries)]
    return known if len(known) <= _MOST_COLUMNS else [k for k in known if k not in FIX_METRICS[1:]]


def _table(report: Report, keys: list[str]) -> str:
    # textwrap breaks a long name at a hyphen, and rich would not.
    name_width = WIDTH - _COLUMN_WIDTH * len(keys) - len("answers") - 2
    names = (METRICS[key].name for key in (*keys, "valid_share"))
    headings = (name.replace(" ", "\n").replace("falsifi", "falsifi-\n") for name in names)
    rows = (
        [
            textwrap.fill(summary.setup, name_width),
            *(_estimate(summary.metrics[key]) for key in keys),
            percent(summary.valid_rate),
        ]
        for summary in report.summaries
    )
    return plain_table(["setup", *headings], rows)


def _estimate(estimate: Estimate) -> str:
    lines = [number(estimate.mean)]
    if estimate.low is not None:
        lines.append(f"{number(estimate.low)}-{number(estimate.high)}")
    if estimate.mean is not None and estimate.null_cells:
        lines.append(f"{estimate.null_cells} n/a")
    return "\n".join(lines)


def _brief(report: SetupReport, columns: list[str]) -> str:
    summary = report.summary
    facts = [counted(summary.cells, "sample"), *_cost_facts(report)]
    if report.cost_per_fix is not None:
        facts.append(f"{dollars(report.cost_per_fix)} for each passing fix")
    facts += _known_metrics(summary, {k: "in {count}" for k in FIX_METRICS[1:] if k not in columns})
    facts += _vote_against_one(summary)
    shown = (wrapped(f"* {note}", indent=2) for note in notes(report)[:_NOTES_SHOWN])
    return "\n".join([wrapped(f"{summary.setup}: {'; '.join(facts)}", hang=4), *shown])


def _pointer_to_details(report: Report) -> str:
    hidden = sum(len(notes(setup)[_NOTES_SHOWN:]) for setup in report.setups)
    more = f" and {counted(hidden, 'more note')}" if hidden else ""
    command = shlex.join(["driftgate", "report", report.sweep.name, "--details"])
    return wrapped(f"For every metric{more}: {command}")


def _details(report: SetupReport) -> str:
    summary = report.summary
    others = {key: "{number}" for key in METRICS if key not in _PLACED}
    topics: dict[str, Iterable[str]] = {
        "Patterns": [tally(summary.patterns)],
        "Causes": _cause_facts(summary),
        "Labels": _label_facts(summary),
        "Fixes": _fix_facts(report),
        "Evidence": _known_metrics(summary, _TOPICS["Evidence"]),
        "Depth": _depth_facts(summary),
        "Other": _known_metrics(summary, others),
        "Usage": _usage_facts(report),
    }
    lines = [wrapped(f"{summary.setup} on {counted(summary.cells, 'sample')}")]
    for topic, facts in topics.items():
        if text := "; ".join(facts):
            lines.append(wrapped(f"{topic + ':':<10}{text}", indent=2, hang=10))
    return "\n".join([*lines, *(wrapped(f"* {note}", indent=2) for note in notes(report))])


def _known_metrics(summary: SetupSummary, forms: dict[str, str]) -> Iterator[str]:
    """Each metric whose mean is known, by its name and in its form."""
    for key, form in forms.items():
        mean, samples = summary.metrics[key].mean, summary.metrics[key].samples
        if mean is not None:
            figure = form.format(
                number=number(mean),
                percent=percent(mean),
                whole=round(mean),
                count=hits(mean, samples),
                checked=" of those that could be checked" if summary.unchecked_quotes else "",
            )
            yield f"{METRICS[key].name} {figure}"


def _cause_facts(summary: SetupSummary) -> Iterator[str]:
    if kappa := summary.category_kappa:
        yield f"{CATEGORY_KAPPA.name} {number(kappa.mean)} ({interval(kappa.low, kappa.high)})"
    yield from _known_metrics(summary, _TOPICS["Causes"])


def _label_facts(summary: SetupSummary) -> Iterator[str]:
    yield from _known_metrics(summary, _TOPICS["Labels"])
    yield from _vote_against_one(summary)


def _vote_against_one(summary: SetupSummary) -> Iterator[str]:
    vote, alone = summary.metrics["correct"], summary.metrics["single_correct"]
    # The two are side by side only when they are of the same samples.
    if alone.samples == vote.samples > 0 and summary.cell_sizes != [1]:
        yield (
            f"on {' or '.join(summary.judged_on)}, the vote is right in {percent(vote.mean)} and "
            f"one answer alone in {percent(alone.mean)}"
        )


def _fix_facts(report: SetupReport) -> Iterator[str]:
    share, always, ever = (report.summary.metrics[key] for key in FIX_METRICS)
    if share.mean is None:
        return
    spread = "" if share.low is None else f" ({interval(share.low, share.high, percent)})"
    yield f"{percent(share.mean)} of a crash's tried patches pass{spread}"
    yield f"always fixed in {hits(always.mean or 0, always.samples)}"
    yield f"ever fixed in {hits(ever.mean or 0, ever.samples)}"
    if report.cost_per_fix is not None:
        yield f"{dollars(report.cost_per_fix)} for each passing fix"


def _depth_facts(summary: SetupSummary) -> Iterator[str]:
    if summary.valid and summary.without_check == summary.valid:
        yield "no answer offers a check"
    else:
        lacking = ", counting answers that offer none" if summary.without_check else ""
        yield from _known_metrics(summary, {"weak_share": "{percent}" + lacking})
    if summary.runs:
        yield f"ran {counted(sum(summary.runs.values()), 'step')} ({tally(summary.runs)})"
    yield from _known_metrics(summary, _TOPICS["Depth"])


def _cost_facts(report: SetupReport) -> Iterator[str]:
    if report.cost is not None or report.summary.latency_s is not None:
        yield f"cost {dollars(report.cost)}"
    if report.spend.reserved:
        yield f"up to {dollars(report.spend.reserved)} more"


def _usage_facts(report: SetupReport) -> Iterator[str]:
    summary = report.summary
    if summary.input_tokens is not None and summary.output_tokens is not None:
        yield f"{summary.input_tokens:,.0f} tokens in, {summary.output_tokens:,.0f} out"
    if summary.latency_s is not None:
        yield f"{summary.latency_s:.1f} s an answer"
    yield from _cost_facts(report)
    if summary.repaired:
        yield f"{counted(summary.repaired, 'answer')} repaired"


def _least_stable(report: Report) -> str:
    cutoffs = report.sweep.cutoffs
    lines = []
    for cell in report.drifting[:LEAST_STABLE_SHOWN]:
        setup = f" ({cell.setup})" if len(report.setups) > 1 else ""
        text = f"{cell.sample_id}{setup} {describe_drift(cell, cutoffs)}"
        lines.append(wrapped(text, indent=2, hang=4))
    return "\n".join(["Least stable samples", *lines]) if lines else ""
