"""Says which setup is steadiest and which is most often right, and when that cannot be said."""

from collections.abc import Sequence

from evaluator.metrics.kappa import WEAK_KAPPA
from evaluator.metrics.summary import METRICS
from evaluator.reporting.notes import kappa_text
from evaluator.reporting.words import hits, percent
from evaluator.results.setup import Estimate, SetupSummary, correctness_keys

# Entropy would flatter a setup whose answers are mostly invalid.
_STEADINESS = {
    "cause_certainty": "of its answers name a crash's commonest category",
    "region_consensus": "of its votes go to a crash's leading place",
}
_AGREEMENT = (*_STEADINESS, "story_agreement", "jaccard")


def overview_text(summaries: Sequence[SetupSummary]) -> str:
    """The first paragraph of the HTML report and of the dashboard."""
    if not any(summary.cells > summary.incomplete_cells for summary in summaries):
        return "No sample has all its answers yet, so there is nothing to compare."
    parts = (_steadiest, _habits, _most_right, _most_fixes, comparability_caveat)
    return " ".join(filter(None, (sentence(summaries) for sentence in parts)))


def comparability_caveat(summaries: Sequence[SetupSummary]) -> str:
    """Says why the setups' means cannot be compared directly. Empty if they can."""
    differences = []
    if len({summary.cells - summary.incomplete_cells for summary in summaries}) > 1:
        differences.append("have finished different samples")
    if len({tuple(summary.cell_sizes) for summary in summaries if summary.cell_sizes}) > 1:
        differences.append("have different numbers of answers a sample")
    if not differences:
        return ""
    return f"The setups {' and '.join(differences)}, so compare them in pairs."


def _ranked(summaries: Sequence[SetupSummary], key: str) -> list[tuple[str, Estimate]]:
    known = [
        (summary.setup, summary.metrics[key])
        for summary in summaries
        if summary.metrics[key].samples
    ]
    return sorted(known, key=lambda item: -(item[1].mean or 0))


def _steadiest(summaries: Sequence[SetupSummary]) -> str:
    key = max(
        _STEADINESS, key=lambda key: sum(bool(summary.metrics[key].mean) for summary in summaries)
    )
    ranked = _ranked(summaries, key)
    if {size for summary in summaries for size in summary.cell_sizes} == {1}:
        return "With one answer a crash, steadiness is unknown."
    if not ranked or not ranked[0][1].mean:
        return "No valid answer names a cause or a place, so steadiness is unknown."
    habitual = {summary.setup for summary in summaries if summary.habit}
    rivals = [item for item in ranked if item[0] not in habitual]
    name, best = (rivals or ranked)[0]
    share = f"{percent(best.mean)} {_STEADINESS[key]}"
    if len(ranked) == 1:
        return f"For {name}, {share}."
    kappa = next(summary.category_kappa for summary in summaries if summary.setup == name)
    # With habitual setups excluded, the best of the rest may just be answering at random.
    if habitual and (not rivals or not best.mean or (kappa and kappa.mean < WEAK_KAPPA)):
        return "No setup agrees on the cause much beyond habit or chance."
    contenders = [summary for summary in summaries if summary.setup not in habitual]
    if behind := [other for other in _AGREEMENT if _is_behind(name, _ranked(contenders, other))]:
        return (
            f"No setup is steadiest on every measure: {name} leads on {METRICS[key].name}, but not "
            f"on {' or '.join(METRICS[other].name for other in behind)}."
        )
    return f"{name} is steadiest{_doubt(rivals) if rivals[1:] else ''}: {share}."


def _is_behind(name: str, ranked: Sequence[tuple[str, Estimate]]) -> bool:
    return any(setup == name and own.mean != ranked[0][1].mean for setup, own in ranked)


def _habits(summaries: Sequence[SetupSummary]) -> str:
    habitual = [summary for summary in summaries if summary.habit]
    if not habitual:
        return ""
    if len(habitual) == len(summaries):
        subject = "Its agreement" if len(summaries) == 1 else "The agreement of each"
    else:
        subject = f"The agreement of {' and of '.join(summary.setup for summary in habitual)}"
    kappas = ", ".join(map(kappa_text, habitual))
    return f"{subject} is mostly a habit of naming one category (kappa {kappas})."


def _most_right(summaries: Sequence[SetupSummary]) -> str:
    sentences = [_most_right_on(key, summaries) for key in correctness_keys(summaries)]
    unlabelled = "Agreement is not correctness: label some samples to see who is right."
    return " ".join(filter(None, sentences)) or unlabelled


def _most_right_on(key: str, summaries: Sequence[SetupSummary]) -> str:
    ranked, what = _ranked(summaries, key), f"the {METRICS[key].name}"
    if not ranked:
        return ""
    name, best = ranked[0]
    if not best.mean:
        return f"No diagnosis of a labelled sample has {what}."
    score = f"{hits(best.mean, best.samples)} labelled"
    if len(ranked) == 1:
        return f"{'It' if len(summaries) == 1 else name} has {what} on {score}."
    return f"{name} most often has {what}{_doubt(ranked)}: on {score}."


def _most_fixes(summaries: Sequence[SetupSummary]) -> str:
    ranked = _ranked(summaries, "fix_share")
    if not ranked:
        return ""
    name, best = ranked[0]
    if not best.mean:
        return "No patch passes the tests."
    if len(ranked) == 1:
        whose = "its" if len(summaries) == 1 else f"{name}'s"
        return f"On an average crash, {percent(best.mean)} of {whose} tried patches pass the tests."
    return f"{name}'s patches pass the tests most often{_doubt(ranked)}: {percent(best.mean)}."


def _doubt(ranked: Sequence[tuple[str, Estimate]]) -> str:
    (_, best), *others = ranked
    if best.mean == others[0][1].mean:
        return ", in a tie"
    apart = all(
        best.low is not None and other.high is not None and best.low > other.high
        for _, other in others
    )
    return "" if apart else ", though not clearly"
