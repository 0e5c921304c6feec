"""A calibration in words: what is certified or, if nothing is, what could be."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from evaluator.calibration.calibrate import Calibration, RungCalibration
from evaluator.calibration.draws import DrawnBugs, stored_draw
from evaluator.calibration.labelled import Selection
from evaluator.gate.rule import ThresholdRung
from evaluator.gate.score import Claim
from evaluator.reporting.decision_text import SUBJECTS, exact_percent, model_labels_text
from evaluator.reporting.words import counted, dollars, number, percent, wrapped
from evaluator.store.sweeps import StoredSetup

_NAMED = 3
_LABEL_NAMES = {
    Claim.HYPOTHESIS: "a verdict on its typical hypothesis",
    Claim.BOTH: "a category and a place",
    Claim.CATEGORY: "a category",
    Claim.REGION: "a place",
}


def calibration_text(
    calibration: Calibration, result: Sequence[str], db: Path | None = None
) -> str:
    """A line that starts with `driftgate` is a command: it gets `db`, and is not wrapped."""
    where = f" --db {shlex.quote(str(db))}" if db else ""
    lines = [*result, "", _facts(calibration)]
    if calibration.policy.certified:
        lines.append(f"It assumes: {calibration.policy.assumption}")
    return "\n".join(
        f"  {line}{where}" if line.startswith("driftgate ") else wrapped(line, hang=0)
        for line in lines
    )


def result_lines(calibration: Calibration, out: Path | None = None) -> list[str]:
    """What is certified comes first, then what could be, then why the rest is not."""
    lines = []
    for rung in sorted(calibration.rungs, key=_rank):
        lines += (
            _outcome(rung, calibration) if rung.threshold else _shortfall(rung, calibration, out)
        )
        lines += _unjudged(rung) + _later_look(rung)
    if not calibration.policy.rule.asks:
        lines.append("As it stands, the policy shows nothing.")
    return lines


def _rank(rung: RungCalibration) -> float:
    best = rung.best_certifiable
    return 0 if rung.threshold else best.target.max_error if best else 1


def _what(rung: RungCalibration) -> str:
    return "lists of places" if rung.data.claim is Claim.REGION else "diagnoses"


def _outcome(rung: RungCalibration, calibration: Calibration) -> list[str]:
    target, tally, verdict = rung.target, rung.tally, rung.data.claim.verdict
    if rung.by_hand:
        headline = (
            f"UNCERTIFIED: the threshold {rung.threshold:g} was set by hand, with no guarantee."
        )
    else:
        certificate = rung.rung.certificate
        headline = (
            f"Certified ({verdict}): with {exact_percent(target.confidence)} confidence, at most "
            f"{exact_percent(target.max_error)} of the {_what(rung)} shown are wrong about "
            f"{SUBJECTS[rung.data.claim]}."
        ) + model_labels_text(certificate.model_labelled if certificate else 0)
    shown, bugs = len(rung.shown_ids), len(calibration.bugs.cells)
    figures = (
        f"At the threshold {rung.threshold:g}, it gives `{verdict}` for {shown:,} of "
        f"{counted(bugs, 'bug')} ({percent(shown / bugs)})."
    )
    if tally.shown:
        figures += f" Wrong among the {tally.shown:,} that are labelled: {tally.wrong:,g}."
    if tally.mean_places and rung.data.rung.places > 1:
        figures += f" A list has {tally.mean_places:.1f} places on average."
    return [headline, figures]


def _shortfall(rung: RungCalibration, calibration: Calibration, out: Path | None) -> list[str]:
    data, stored = rung.data, calibration.bugs.stored
    subject, wanted = SUBJECTS[data.claim], exact_percent(rung.target.max_error)
    chosen = [stored.sweep.name, "--setup", stored.name]
    draw = shlex.join(["driftgate", "labels", "draw", *chosen, "--out", "sheet.csv"])
    if not data.cells:
        return []
    if calibration.policy.certified:
        # A command for this rung alone would replace the rung that is certified.
        others = " of the other bugs" * (rung is not calibration.rungs[0])
        labelled = counted(rung.tally.labelled, "label")
        return [f"Nothing is certified about {subject}{others} at {wanted}, on {labelled}."]
    if data.selection:
        return [f"Nothing is certified about {subject}. {_selection(data.selection)}", draw]
    if not rung.tally.labelled:
        return [f"No bug has {_LABEL_NAMES[data.claim]} as its label. Label a draw of 30:", draw]
    if not data.risk_share:
        left = counted(len(data.unlabelled_ids), "bug")
        return [
            f"A certificate about {subject} needs labels on the other {left}, or on a draw:",
            draw,
        ]
    if not (best := rung.best_certifiable):
        return [f"These labels certify nothing about {subject}, at {wanted} or any other error."]
    options = ["--max-error", f"{best.target.max_error:g}", *_rule_options(rung, calibration)]
    lines = [
        f"These labels certify {exact_percent(best.target.max_error)} error about {subject}, "
        f"showing {percent(best.tally.coverage)} of the bugs, but not {wanted}. To get that:",
        _command(rung, stored, options, out),
    ]
    if rung is not min(calibration.rungs, key=_rank):
        return lines
    if data.unlabelled_ids:
        return [*lines, "For a lower error, label a draw of the bugs that agree most:", draw]
    if rung.target.allows(rung.tally.labelled) < 0:
        return [*lines, f"Every bug is labelled, and they are too few for {wanted}: harvest more."]
    return [*lines, "Every bug is labelled. To lower that, improve the assistant or harvest more."]


def _command(
    rung: RungCalibration, stored: StoredSetup, options: Sequence[str], out: Path | None
) -> str:
    words = ["driftgate", "calibrate", stored.sweep.name, "--setup", stored.name]
    words += ["--claim", rung.data.claim, *options]
    if rung.target.confidence != 0.9:
        words += ["--confidence", str(rung.target.confidence)]
    return shlex.join([*words, "--out", str(out or "policy.json")])


def _rule_options(rung: RungCalibration, calibration: Calibration) -> list[str]:
    """Those that differ from their defaults."""
    rule, bugs = rung.data.rung, calibration.bugs
    options = ["--no-draw"] if stored_draw(bugs.stored) else []
    if "incomplete" in bugs.left_out or any(c.cell.answered != bugs.repeats for c in bugs.cells):
        options += ["--repeats", str(bugs.repeats)]
    usual = bugs.new_rung(rule.claim)
    if rule.places != usual.places:
        options += ["--places", str(rule.places)]
    return options + ["--ask-all"] * (rule.stopping != usual.stopping)


def _later_look(rung: RungCalibration) -> list[str]:
    if rung.data.look == 1 or rung.by_hand:
        return []
    return [
        f"This is look {rung.data.look} at the labels for {SUBJECTS[rung.data.claim]}. Each new "
        "look is tested more strictly, since trying until a test passes gives false certificates."
    ]


def _unjudged(rung: RungCalibration) -> list[str]:
    if not (ids := rung.unjudged_ids) or rung.data.selection:
        return []
    names = ", ".join(ids[:_NAMED]) + ", ..." * (len(ids) > _NAMED)
    if rung.data.claim.on_region:
        cure = "label the function with its file and class, or add the source to the sample"
    else:
        cure = f"give each {_LABEL_NAMES[rung.data.claim]} that the setup can be judged by"
    return [
        f"Counted as wrong, since their labels cannot judge what would be shown: "
        f"{counted(len(ids), 'bug')} ({names}). To mend that, {cure}, and settle any dispute."
    ]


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
        "little about new crashes. Label the rest, or a draw:"
    )


def draw_lines(
    drawn: DrawnBugs, calibration: Calibration, bound: float | None, out: Path | None = None
) -> list[str]:
    """In place of `result_lines`, for a calibration on drawn labels."""
    rung, stored = calibration.lead, drawn.bugs.stored
    if bound is None:
        ids = [cell.cell.sample_id for cell in drawn.unlabelled]
        return [
            f"Nothing is certified yet: {len(ids):,} of the {len(drawn.cells):,} drawn bugs still "
            f"need {_LABEL_NAMES[drawn.claim]}, such as {ids[0]}. If you cannot tell, say so in "
            "the sheet."
        ]
    if rung.certified:
        return result_lines(calibration)
    step = rung.data.labelled.step(drawn.draw.rung.threshold or 0)
    counts = f"{step.wrong:,} of the {step.shown:,} drawn bugs are wrong"
    if bound == 1:
        return [f"Nothing can be certified: {counts}.", *_unjudged(rung)]
    return [
        f"These labels certify {exact_percent(bound)} error about {SUBJECTS[drawn.claim]}, but not "
        f"{exact_percent(rung.target.max_error)}: {counts}. To get that:",
        _command(rung, stored, [], out),
        *_unjudged(rung),
        *_later_look(rung),
        "As it stands, the policy shows nothing.",
    ]


def _facts(calibration: Calibration) -> str:
    bugs, expected = calibration.bugs, calibration.policy.expected
    words = {
        "duplicate": "of the same bug as another",
        "incomplete": "unfinished",
        "other_version": "answered by a rarer model version",
        "with_code": "with source code, which most lack",
    }
    left_out = ", ".join(f"{count:,} {words[reason]}" for reason, count in bugs.left_out.items())
    text = f"{bugs.binding.name} in {bugs.stored.sweep.name}: {counted(len(bugs.cells), 'bug')}."
    if left_out:
        text += f" Crashes left out: {left_out}."
    if expected and expected.answers:
        answers = expected.answers / expected.crashes
        text += f" A verdict takes {answers:.1f} of {bugs.repeats} answers"
        costs = [cell.agreement.cost for cell in bugs.cells if cell.agreement.cost is not None]
        each = sum(costs) / len(costs) / bugs.repeats if costs else None
        text += f", and about {dollars(each * answers)}." if each else "."
    return text


def terms(rung: ThresholdRung) -> dict[str, str]:
    stopping, stories = rung.stopping, rung.stories
    stops = f"after all {stopping.looks[-1]} answers"
    if stopping.looks[1:]:
        early = stopping.shows_from < stopping.looks[-1]
        stops = (
            f"when the verdict is likely. It withholds from {stopping.looks[0]} answers on, and "
            f"shows {f'from {stopping.shows_from}' if early else 'only after all'}"
        )
    vetoes = stories and stories.floor
    return {
        "Score": rung.score.text,
        "Stops": stops,
        "Rival stories": "are never shown" if vetoes else "do not keep a verdict back",
        "Wrong means": rung.claim.wrong_means,
    }
