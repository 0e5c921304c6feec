"""A comparison in words and one table, within 100 columns."""

from collections.abc import Iterator, Mapping
from itertools import starmap

from evaluator.metrics.shift import Shift
from evaluator.metrics.significance import ALPHA, Difference
from evaluator.metrics.summary import METRICS
from evaluator.reporting.words import UNKNOWN, counted, p_value, signed, wrapped
from evaluator.results.comparison import Comparison

_ROW = "{:<28}{:>9}{:>9}{:>10}{:>18}{:>8}{:>9}  {}"
_USAGE_ROWS = {
    "input_tokens": ("input tokens/answer", 0),
    "output_tokens": ("output tokens/answer", 0),
    "cost": ("cost/answer, USD", 5),
}
"""The title and the decimals of each."""
_CATEGORIES_FROM = {
    "own": "Categories are those that the answers state.",
    "embedding": "Both sides' categories are read from their text by the embedding model.",
    "judge": "Both sides' categories are read from their text by the same judge.",
}
_LEFT_OUT = {
    "incomplete": "incomplete",
    "changed": "with the same id but another content",
    "only_a": "only in A",
    "only_b": "only in B",
}


def comparison_text(comparison: Comparison) -> str:
    blocks = (
        _wrapped(_heading(comparison)),
        "\n".join(row.rstrip() for row in _table(comparison)),
        _wrapped(shift_sentences(comparison.findings.shifts)),
        _wrapped(conclusions(comparison)),
    )
    return "\n\n".join(block for block in blocks if block)


def shift_sentences(shifts: Mapping[str, Shift]) -> Iterator[str]:
    for key, shift in shifts.items():
        name, verdict = "place" if key == "region" else key, "does not move detectably"
        if shift.p_value <= ALPHA:
            verdict = f"moves by {shift.beyond_noise:.0%} of answers"
        yield (
            f"The {name} {verdict} beyond sampling noise (distance {shift.distance:.2f}, noise "
            f"{shift.noise:.2f}, p {p_value(shift.p_value)}, {counted(shift.samples, 'sample')})."
        )


def conclusions(comparison: Comparison) -> Iterator[str]:
    findings = comparison.findings
    if comparison.collapsed:
        reasons = ", ".join(f"{n} {reason}" for reason, n in comparison.b.invalid.most_common())
        yield (
            f"B collapsed into invalid answers: {comparison.b.valid} of {comparison.b.answers} "
            f"are valid, against {comparison.a.valid} of A's ({reasons})."
        )
    for change, words in (("worse", "is worse"), ("better", "is better"), ("changed", "differs")):
        if keys := findings.changed(change):
            yield f"B {words} in {', '.join(METRICS[key].name for key in keys)}."
    if not findings.metrics_differ and not comparison.collapsed:
        moved = " in any metric, but the diagnosis moved" if findings.moved else ""
        yield f"Result: no detectable difference{moved}."
    if comparison.too_few_samples:
        yield (
            f"Too few samples: with {comparison.samples}, no change in a metric could be detected, "
            f"however large. It takes at least {findings.samples_needed}."
        )


def _heading(comparison: Comparison) -> Iterator[str]:
    for letter, side in (("A", comparison.a), ("B", comparison.b)):
        yield f"{letter}: {side.name}{' (optimistic estimate)' if side.optimistic else ''}"
    yield from scope_sentences(comparison)


def scope_sentences(comparison: Comparison) -> Iterator[str]:
    """What was compared, and what was cut or left out for it."""
    repeats = " to ".join(map(str, sorted({comparison.repeats[0], comparison.repeats[-1]})))
    cut = f" ({comparison.cut_samples:,} cut to the smaller side)" if comparison.cut_samples else ""
    yield f"{counted(comparison.samples, 'sample')} paired at N = {repeats}{cut}."
    counts = vars(comparison.left_out)
    if left_out := [f"{counts[key]:,} {why}" for key, why in _LEFT_OUT.items() if counts[key]]:
        yield f"Samples left out: {', '.join(left_out)}."
    if comparison.categories_from and comparison.findings.metrics["entropy"].samples:
        yield _CATEGORIES_FROM[comparison.categories_from]


def _table(comparison: Comparison) -> Iterator[str]:
    yield _ROW.format("", "A", "B", "B - A", "95% interval", "p Holm", "samples", "")
    for key, metric in comparison.findings.metrics.items():
        if metric.samples:
            yield _metric_row(key, metric)
    yield ""
    yield _usage_row("invalid answers", 1, comparison.per_answer("invalid_share"), unit="%")
    for key, (title, digits) in _USAGE_ROWS.items():
        yield _usage_row(title, digits, comparison.per_answer(key))
    if comparison.a.passing_fixes or comparison.b.passing_fixes:
        yield _usage_row("cost/passing fix, USD", 4, comparison.cost_per_fix)


def _usage_row(title: str, digits: int, values: Mapping[str, float | None], unit: str = "") -> str:
    def written(part: str, value: float | None) -> str:
        if value is None:
            return UNKNOWN
        value *= 100 if unit == "%" else 1
        return (signed(value, digits) if part == "difference" else f"{value:,.{digits}f}") + unit

    return _ROW.format(title, *starmap(written, values.items()), "", "", "", "")


def _metric_row(key: str, metric: Difference) -> str:
    digits = 1 if (METRICS[key].ceiling or 0) > 10 else 2
    ends = [signed(end, digits) for end in (metric.low, metric.high) if end is not None]
    return _ROW.format(
        METRICS[key].name,
        f"{metric.a:.{digits}f}",
        f"{metric.b:.{digits}f}",
        signed(metric.difference or 0, digits),
        " to ".join(ends) or UNKNOWN,
        p_value(metric.p_value),
        f"{metric.samples:,}",
        metric.change or "",
    )


def _wrapped(lines: Iterator[str]) -> str:
    return "\n".join(map(wrapped, lines))
