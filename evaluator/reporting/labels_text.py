"""What the `labels` commands say."""

from pathlib import Path

from evaluator.calibration.draws import Draw
from evaluator.calibration.labellers import LabellerAgreement
from evaluator.gate.score import Claim
from evaluator.reporting.words import counted, dollars, number, percent, wrapped
from evaluator.sampler.suggesting import Suggestions

_DISPUTES_NAMED = 10
_TO_FILL_IN = {
    Claim.REGION: "To certify places, give each crash's locations, or its fix_commit.",
    Claim.CATEGORY: "To certify the category, give each crash's category.",
    Claim.BOTH: "To certify category and place together, give each crash's category and locations.",
    Claim.HYPOTHESIS: "To certify the cause, give each hypothesis a verdict: confirmed or refuted.",
}


def draw_text(draw: Draw, sheet: Path, commands: list[str], *, replaces_another: bool) -> str:
    drew = (
        f"The rule is fixed, and shows {draw.shown:,} of {counted(draw.bugs, 'bug')} "
        f"({percent(draw.shown / draw.bugs)}). Drew {len(draw.crash_keys):,} of those into {sheet}."
    )
    if replaces_another:
        drew += " This replaces the earlier draw."
    one_kind = "Fill in one kind of label" if draw.claims[1:] else "Fill in a label"
    ask = f"{one_kind} for all of them. If you cannot tell, say so: that counts as wrong."
    second_try = (
        "Fix the count now. Drawing again after you have seen a result is a second try, which "
        "is tested at half the risk and so needs more labels."
    )
    paragraphs = [
        wrapped(drew, hang=0),
        "\n".join(
            [wrapped(ask, hang=0), *(wrapped(f"- {_TO_FILL_IN[claim]}") for claim in draw.claims)]
        ),
        "\n  ".join(["Then run:", *commands]),
        wrapped(second_try, hang=0),
    ]
    return "\n\n".join(paragraphs)


def suggestions_text(result: Suggestions) -> str:
    verdicts = result.verdicts
    cost = "" if result.cost is None else f", for {dollars(result.cost)}"
    lines = [
        f"Model-labelled verdicts: {verdicts[True]:,} confirmed, {verdicts[False]:,} refuted, "
        f"{verdicts[None]:,} cannot tell. Requests so far: {result.requests:,}{cost}.",
    ]
    left = {
        "have no fix to compare with": result.without_fix,
        "got a reply with no verdict in it": result.unreadable,
        "are still to be asked": result.not_asked,
    }
    lines += [f"Hypotheses that {why}: {count:,}." for why, count in left.items() if count]
    lines.append("A judge can be wrong. Check some verdicts yourself: yours replace the model's.")
    return "\n".join(map(wrapped, lines))


def labellers_text(agreement: LabellerAgreement) -> str:
    lines = ["No crash has been labelled by two people, so their agreement is unknown."]
    if agreement.labelled_twice:
        kappa = agreement.category_kappa
        beyond_chance = "" if kappa is None else f" (kappa {number(kappa)} on the category)"
        lines = [
            f"Labelled by two people or more: {counted(agreement.labelled_twice, 'crash')}. "
            f"They agree on {percent(agreement.agreement)}{beyond_chance}."
        ]
    if disputed := agreement.disputed:
        more = len(disputed) - _DISPUTES_NAMED
        names = ", ".join(disputed[:_DISPUTES_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        lines.append(f"Disputed, and counted as wrong if shown: {names}.")
    if answers := agreement.disputed_answers:
        lines.append(f"Disputed, and left without a verdict: {counted(answers, 'answer')}.")
    if compared := agreement.model_compared:
        confirmed, refuted = agreement.model_wrongly_confirmed, agreement.model_wrongly_refuted
        lines.append(
            f"People agree with {compared - confirmed - refuted:,} of the "
            f"{counted(compared, 'model-labelled verdict')} that they checked. The model confirmed "
            f"{confirmed:,} that they refuted, and refuted {refuted:,} that they confirmed."
        )
    return "\n".join(map(wrapped, lines))
