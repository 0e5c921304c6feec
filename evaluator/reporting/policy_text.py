"""The words for a rule and its standing, which go wherever its verdicts do."""

from collections.abc import Collection

from evaluator.gate.policy import Policy
from evaluator.gate.replay import Replayed
from evaluator.gate.rule import Verdict
from evaluator.reporting.words import counted, percent, wrapped
from evaluator.store.decision_record import Basis

_SUBJECTS = {
    "hypothesis": "the hypothesis",
    "both": "the category or the place",
    "category": "the category",
    "region": "the place",
}


def exact_percent(share: float) -> str:
    """A target is never rounded.

    >>> exact_percent(0.07), exact_percent(0.995)
    ('7%', '99.5%')
    """
    return f"{100 * share:g}%"


def basis_text(basis: Basis) -> str:
    if basis.max_error is not None and basis.confidence is not None:
        return (
            f"Certified policy: with {exact_percent(basis.confidence)} confidence, at most "
            f"{exact_percent(basis.max_error)} of the diagnoses shown are wrong about "
            f"{_SUBJECTS[basis.claim]}, on crashes like those it was calibrated on."
        )
    if basis.status == "uncalibrated":
        return "Uncalibrated default rule: 5 answers in one category, evidence overlap above 0.6."
    if basis.threshold is None:
        return "Uncertified policy: it has no threshold, and shows nothing."
    return f"Uncertified policy: the threshold {basis.threshold:g} was chosen by hand."


def replay_text(policy: Policy, replayed: Collection[Replayed]) -> str:
    """What `report --policy` adds to the report."""
    shown = [cell for cell in replayed if cell.verdict is Verdict.SHOW]
    judged = [cell.wrong for cell in shown if cell.wrong is not None]
    lines = [basis_text(policy.basis)]
    if replayed:
        used = sum(cell.answers_used for cell in replayed) / len(replayed)
        lines.append(
            f"For {policy.setup.name} it shows {len(shown):,} of {counted(len(replayed), 'cell')} "
            f"({percent(len(shown) / len(replayed))}), and uses {used:.1f} of {policy.repeats} "
            "answers on average."
        )
    if judged:
        lines.append(
            f"Wrong among the {len(judged):,} shown that are labelled: {sum(judged):,} "
            f"({percent(sum(judged) / len(judged))})."
        )
    return "\n".join(map(wrapped, lines))
