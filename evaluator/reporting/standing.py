"""Says which setup is steadiest and which is most often right, and no more than the data does."""

from collections.abc import Sequence

from evaluator.analysis.setup import Estimate, SetupSummary
from evaluator.metrics.kappa import WEAK_KAPPA
from evaluator.reporting.words import number, percent

# Entropy would flatter a setup whose answers are mostly invalid.
_STEADINESS = {
    "cause_certainty": "of its answers name a crash's commonest cause",
    "region_consensus": "of its votes go to a crash's leading place",
}


def standing(summaries: Sequence[SetupSummary]) -> str:
    if not any(one.cells > one.incomplete_cells for one in summaries):
        return "No sample has all its answers yet, so there is nothing to compare."
    sentences = [_steadiest(summaries), _habits(summaries), _most_right(summaries)]
    if len({one.cells - one.incomplete_cells for one in summaries}) > 1:
        sentences.append("The setups have finished different samples, so compare them in pairs.")
    return " ".join(filter(None, sentences))


def _ranked(summaries: Sequence[SetupSummary], key: str) -> list[tuple[str, Estimate]]:
    known = [(one.setup, one.metrics[key]) for one in summaries if one.metrics[key].samples]
    return sorted(known, key=lambda item: -(item[1].mean or 0))


def _steadiest(summaries: Sequence[SetupSummary]) -> str:
    key = max(_STEADINESS, key=lambda key: sum(bool(one.metrics[key].mean) for one in summaries))
    ranked = _ranked(summaries, key)
    if not ranked or not ranked[0][1].mean:
        return "No valid answer names a cause or a place, so steadiness is unknown."
    habitual = {one.setup for one in summaries if one.habit}
    rivals = [item for item in ranked if item[0] not in habitual]
    name, best = (rivals or ranked)[0]
    share = f"{percent(best.mean)} {_STEADINESS[key]}"
    if len(ranked) == 1:
        return f"For {name}, {share}."
    kappa = next(one.category_kappa for one in summaries if one.setup == name)
    # Setting habits aside must not crown a setup that answers at random.
    if habitual and (not rivals or not best.mean or (kappa and kappa.mean < WEAK_KAPPA)):
        return "No setup agrees on the cause much beyond habit or chance."
    return f"{name} is steadiest{_doubt(rivals) if rivals[1:] else ''}: {share}."


def _habits(summaries: Sequence[SetupSummary]) -> str:
    habitual = [one for one in summaries if one.habit]
    if not habitual:
        return ""
    if len(habitual) == len(summaries):
        whose = "Its agreement" if len(summaries) == 1 else "The agreement of each"
    else:
        whose = f"The agreement of {' and of '.join(one.setup for one in habitual)}"
    kappas = ", ".join(
        number(one.category_kappa.mean) if one.category_kappa else "undefined" for one in habitual
    )
    return f"{whose} is mostly a habit of naming one category (kappa {kappas})."


def _most_right(summaries: Sequence[SetupSummary]) -> str:
    ranked = _ranked(summaries, "correct")
    if not ranked:
        return "Agreement is not correctness: label some samples to see who is right."
    name, best = ranked[0]
    if not best.mean:
        return "No diagnosis of a labelled sample is right."
    score = f"{round(best.mean * best.samples):,} of {best.samples:,} labelled"
    if len(ranked) == 1:
        return f"{'It' if len(summaries) == 1 else name} is right on {score}."
    return f"{name} is most often right{_doubt(ranked)}: on {score}."


def _doubt(ranked: Sequence[tuple[str, Estimate]]) -> str:
    (_, best), *others = ranked
    if best.mean == others[0][1].mean:
        return ", in a tie"
    apart = all(
        best.low is not None and other.high is not None and best.low > other.high
        for _, other in others
    )
    return "" if apart else ", though not clearly"
