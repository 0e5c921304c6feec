"""A calibration, for the terminal."""

from collections.abc import Sequence

from rich.table import Table

from evaluator.calibration.calibrate import Calibration, CurvePoint, Shortfall, Tally
from evaluator.calibration.certify import Target
from evaluator.calibration.labelled import CalibrationData, Selection
from evaluator.gate.rule import ThresholdRule
from evaluator.reporting.decision_text import exact_percent
from evaluator.reporting.words import (
    UNKNOWN,
    counted,
    dollars,
    number,
    percent,
    plain_table,
    wrapped,
)

ALTERNATIVES = {
    "ask_all": "asking all the answers",
    "no_gate": "no gate",
    "self_reported_confidence": "self-reported confidence, certified alike",
    "self_reported_confidence_same_coverage": "self-reported confidence, showing as many",
    "default_rule": "default rule (uncalibrated)",
}
ONLY_WHEN_KNOWN = ("ask_all", "self_reported_confidence_same_coverage")
_FIGURES = (
    "shown",
    "coverage",
    "answers\na verdict",
    "dollars\na verdict",
    "wrong",
    "error",
    "AUROC",
)
_CURVE_ROWS = 10

_FEW_DIAGNOSES = 10


def calibration_text(calibration: Calibration) -> str:
    sections = ["\n".join(wrapped(line, hang=0) for line in _summary(calibration))]
    if calibration.tally.labelled:
        sections += [_comparison(calibration), _by_repeats(calibration), _curve(calibration)]
    return "\n\n".join(sections)


def headline(calibration: Calibration) -> str:
    target, threshold = calibration.target, calibration.tally.threshold
    error, confidence = exact_percent(target.max_error), exact_percent(target.confidence)
    if calibration.by_hand:
        return f"UNCERTIFIED: the threshold {threshold:g} was chosen by hand, and has no guarantee."
    if threshold is not None:
        return (
            f"Certified: at the threshold {threshold:g}, at most {error} of the diagnoses shown "
            f"are wrong, with {confidence} confidence."
        )
    return (
        f"No threshold can be certified at {error} error with {confidence} confidence. "
        "The policy shows nothing."
    )


def obstacle(calibration: Calibration) -> str | None:
    """Why nothing was certified, or why the figures mislead, and what would help."""
    if calibration.selection:
        return _selection(calibration.selection)
    if calibration.shortfall is None:
        return None
    if not calibration.tally.labelled:
        return (
            f"No crash is labelled. It takes at least {calibration.shortfall.more_labels_needed}: "
            "`driftgate labels export` writes a sheet to fill in."
        )
    return _shortfall(calibration.shortfall, calibration)


def _selection(selection: Selection) -> str:
    ours, others = selection.labelled_mean, selection.unlabelled_mean
    contrast = (
        f"they score {number(ours)} on average, against {number(others)}"
        if selection.measure == "score"
        else f"the live gate showed {percent(ours)} of them, against {percent(others)}"
    )
    return (
        f"The labelled crashes look chosen by their verdict: {contrast} for the "
        f"{selection.unlabelled:,} unlabelled ones (p = {selection.p_value:.1g}). Their error says "
        "little about new crashes. Label the rest, or a random draw."
    )


def _shortfall(shortfall: Shortfall, calibration: Calibration) -> str:
    lowest, more = shortfall.lowest_certifiable_error, shortfall.more_labels_needed
    reachable = (
        "These labels certify no target, however loose."
        if lowest is None
        else f"The lowest error that these labels certify is {exact_percent(lowest)}."
    )
    if more is None:
        return (
            f"{reachable} More labels like these would not help: too few crashes are diagnosed "
            "that reliably."
        )
    if shortfall.at_least:
        return (
            f"The labels are too few to tell whether the target can be reached. It takes at least "
            f"{more:,} more, and more still if any of those is wrong or not shown."
        )
    estimate = f"{reachable} About {counted(more, 'more label')} like these would reach the target."
    within = (point for point in calibration.curve if point.error < calibration.target.max_error)
    support = max((point.shown for point in within), default=0)
    if 0 < support < _FEW_DIAGNOSES and support < calibration.tally.labelled:
        estimate += (
            f" Do not count on that: it rests on the {support} with the highest score alone."
        )
    if shortfall.too_few_to_tell:
        estimate += " So far they are too few to tell."
    return estimate


def labels_wanted_text(shortfall: Shortfall | None, target: Target) -> str:
    """One line, for someone who is labelling."""
    goal = f"{exact_percent(target.max_error)} error"
    if shortfall is None:
        return f"There are enough labels to certify {goal}."
    if (more := shortfall.more_labels_needed) is None:
        return f"More labels like these would not certify {goal}."
    about = "at least" if shortfall.at_least else "about"
    return f"A certificate of {goal} takes {about} {counted(more, 'more label')}."


def _summary(calibration: Calibration) -> list[str]:
    data, tally = calibration.data, calibration.tally
    lines = [headline(calibration), obstacle(calibration), ""]
    lines.append(
        f"{data.binding.name} in {data.sweep}: {counted(tally.labelled, 'labelled crash')}, "
        f"{data.repeats} answers each.{_left_out(data)}"
    )
    lines.append(f"Score: {data.score.text}.")
    lines.append(f"Stops: {stopping_text(data.rule)}.")
    lines.append(f"Stories: {stories_text(data.rule)}.")
    lines.append(f"Wrong: {data.claim.wrong_means}.")
    if calibration.policy.certified:
        lines.append(f"Assumed: {calibration.policy.assumption}")
    if not tally.labelled and tally.threshold is not None:
        shown = sum(map(calibration.shows, data.crashes))
        cost = "" if tally.cost is None else f" and {dollars(tally.cost)}"
        lines.append(
            f"It would show {shown:,} of {counted(len(data.crashes), 'crash')}, for "
            f"{answers_text(tally)} answers{cost} a verdict."
        )
    return [line for line in lines if line is not None]


def stopping_text(rule: ThresholdRule) -> str:
    stopping = rule.stopping
    if len(stopping.looks) == 1:
        return f"after all {rule.repeats} answers"
    shows = (
        f"from {stopping.shows_from}" if stopping.shows_from < rule.repeats else "only after all"
    )
    return (
        f"when the verdict is likely. It withholds from {stopping.looks[0]} answers on, and shows "
        f"{shows}"
    )


def stories_text(rule: ThresholdRule) -> str:
    if rule.stories is None or rule.stories.reader is None:
        return "none were compared in this sweep"
    return f"compared by {rule.stories.reader}; rival ones are not shown, whatever the score"


def answers_text(tally: Tally) -> str:
    return UNKNOWN if tally.answers is None else f"{tally.answers:.1f}"


def _left_out(data: CalibrationData) -> str:
    reasons = [f"{count:,} {reason.replace('_', ' ')}" for reason, count in data.left_out.items()]
    return f" Left out: {', '.join(reasons)}." if reasons else ""


def _table(first: str, *headings: str) -> Table:
    table = Table(first)
    for heading in headings:
        table.add_column(heading, justify="right")
    return table


def _figures(tally: Tally | None) -> list[str]:
    if tally is None:
        return [UNKNOWN] * len(_FIGURES)
    wrong = f"{round(tally.wrong, 1):,g}"
    auroc = "" if tally.auroc is None else f"{tally.auroc:.3f}"
    effort = answers_text(tally), dollars(tally.cost)
    return [f"{tally.shown:,}", percent(tally.coverage), *effort, wrong, _error(tally.error), auroc]


def _error(share: float | None) -> str:
    return UNKNOWN if share is None else f"{share:.1%}"


def _comparison(calibration: Calibration) -> str:
    table = _table("on the labelled crashes", *_FIGURES)
    standing = "" if calibration.policy.certified else " (uncertified)"
    table.add_row(f"this policy{standing}", *_figures(calibration.tally))
    for key, tally in calibration.alternatives.items():
        if tally or key not in ONLY_WHEN_KNOWN:
            table.add_row(ALTERNATIVES[key], *_figures(tally))
    return plain_table(table)


def _by_repeats(calibration: Calibration) -> str:
    table = _table("at most", "threshold", *_FIGURES)
    for size, tally in calibration.by_repeats.items():
        threshold = "none" if tally.threshold is None else f"{tally.threshold:g}"
        table.add_row(counted(size, "answer"), threshold, *_figures(tally))
    return plain_table(table)


def _curve(calibration: Calibration) -> str:
    bound = f"{exact_percent(calibration.target.confidence)} bound"
    table = _table("threshold", "shown", "coverage", "wrong", "error", bound)
    chosen = calibration.policy.threshold
    for point in _some_points(calibration.curve, chosen):
        table.add_row(
            f"{point.threshold:.2f}{' <' if point.threshold == chosen else ''}",
            f"{point.shown:,}",
            percent(point.coverage),
            f"{point.wrong:,}",
            _error(point.error),
            _error(point.bound),
        )
    return plain_table(table)


def _some_points(curve: Sequence[CurvePoint], chosen: float | None) -> list[CurvePoint]:
    """The first point in each tenth of coverage, and the chosen one."""
    firsts = {int(point.coverage * _CURVE_ROWS): point for point in reversed(curve)}
    return [point for point in curve if point in firsts.values() or point.threshold == chosen]
