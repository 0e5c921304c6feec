"""The report's sentences: each setup's warnings and notes, and which setup does best."""

from collections.abc import Iterator, Sequence

from evaluator.answers.answer import InvalidReason
from evaluator.metrics.kappa import WEAK_KAPPA
from evaluator.metrics.summary import METRICS, TRUSTED_CELL_SIZE
from evaluator.reporting.comparison_text import shift_sentences
from evaluator.reporting.report import Report, SetupReport
from evaluator.reporting.words import counted, dollars, hits, number, percent, tally
from evaluator.results.setup import Estimate, SetupSummary, correctness_keys

_INVALID = {
    InvalidReason.TRUNCATED: "cut off before the end: if by the token limit, raise --max-tokens",
    InvalidReason.REFUSED: "refused: see whether the provider filters these crashes",
    InvalidReason.UNPARSABLE: "not one JSON object: see whether the schema is enforced, with "
    "`driftgate probe`",
    InvalidReason.MISSING_FIELD: "short of a field: for your own shape, write an answer_map",
    InvalidReason.UNKNOWN_FIELD: "with a field that was not asked for: for your own shape, write "
    "an answer_map",
    InvalidReason.BAD_VALUE: "with a value that is not allowed: `driftgate export` gives each "
    "one's invalid_detail",
    InvalidReason.NO_EVIDENCE: "without evidence, or the counter-evidence that their arm demands: "
    "the prompt must ask for at least one quoted line",
    InvalidReason.REPLAYED: "played back by a response cache: turn that cache off",
}

# Entropy would flatter a setup whose answers are mostly invalid.
_STEADINESS = {
    "cause_certainty": "of its answers name a crash's commonest category",
    "region_consensus": "of its votes go to a crash's leading place",
}
_AGREEMENT = (*_STEADINESS, "story_agreement", "jaccard")


def warnings(report: SetupReport) -> Iterator[str]:
    """Signs that the answers are not what they seem to be."""
    summary = report.summary
    if summary.cached_replies:
        yield (
            f"{counted(summary.cached_replies, 'answer')} came from a gateway's response cache, "
            "which would pass for perfect consistency, so each counts as invalid. Turn that cache "
            "off, and sweep under a new --name."
        )
    if summary.mixed_host_cells:
        yield (
            f"Several hosts answered within {counted(summary.mixed_host_cells, 'cell')} "
            f"({', '.join(summary.hosts)}), and their differences may pass for drift. Name one "
            "in params.extra_body.provider.only."
        )
    if len(summary.model_versions) > 1:
        versions = ", ".join(summary.model_versions)
        yield f"The provider's model version changed within the sweep: {versions}."
    if summary.incomparable_cells:
        yield (
            f"Not judged on place: {counted(summary.incomparable_cells, 'sample')} whose label "
            f"cannot be compared with the answers. {summary.first_incomparable}"
        )


def named_warnings(reports: Sequence[SetupReport]) -> list[str]:
    """Each distinct warning, after the names of the setups that it applies to."""
    names: dict[str, list[str]] = {}
    for report in reports:
        for text in warnings(report):
            names.setdefault(text, []).append(report.stored.name)
    return [f"{', '.join(subject)}: {text}" for text, subject in names.items()]


def notes(report: SetupReport) -> list[str]:
    """The most important come first, since the terminal shows only a few."""
    topics = (_progress_notes, _format_notes, _bias_notes, _fix_notes, _spend_notes, _size_notes)
    return [note for topic in (*topics, _text_notes, _method_notes) for note in topic(report)]


def _progress_notes(report: SetupReport) -> Iterator[str]:
    summary = report.summary
    if stopped := report.stored.state.get("stopped"):
        yield f"Stopped: {stopped}"
    if summary.incomplete_cells:
        yield (
            f"Unfinished: {summary.incomplete_cells:,} of {counted(summary.cells, 'cell')}, which "
            "are left out of the means."
        )


def _size_notes(report: SetupReport) -> Iterator[str]:
    summary = report.summary
    if summary.small_cells:
        yield (
            f"Too small to trust: {counted(summary.small_cells, 'cell')} of fewer than "
            f"{TRUSTED_CELL_SIZE} answers."
        )
    if summary.placeless_cells:
        yield (
            f"No answer names a place for {counted(summary.placeless_cells, 'sample')}. That is 0 "
            "in the mean place consensus, but is not ranked as drift."
        )
    if 1 in summary.cell_sizes:
        yield "A cell of one answer has no agreement, and is left out of those means."
    if len(summary.cell_sizes) > 1:
        yield (
            f"Cells have {summary.cell_sizes[0]} to {summary.cell_sizes[-1]} answers, and small "
            "ones read low on entropy: see entropy_corrected."
        )


def _spend_notes(report: SetupReport) -> Iterator[str]:
    spent = dollars(report.spend.cost)
    if report.summary.cost is not None and (beyond := report.cost_beyond_answers):
        judge = "the judge, " if report.stored.setup.judge else ""
        others = f"{judge}failed requests or unusable replies"
        yield f"Spent: {spent}, of which {dollars(beyond)} was for {others}."
    if reserved := report.spend.reserved:
        yield (
            f"Reserved, beside the {spent} known to be spent: up to {dollars(reserved)} for "
            "requests that are pending, or that ended without reporting a cost."
        )


def _format_notes(report: SetupReport) -> Iterator[str]:
    summary, setup = report.summary, report.stored.setup
    mode = report.stored.state.get("assistant", {}).get("schema_mode")
    if mode in ("json_object", "prompt") and setup.prompt_arm.fields:
        why = "as params ask" if "schema_mode" in setup.params else "after the provider refused it"
        yield f"The schema was not enforced: it was dropped {why} (schema mode {mode})."
    if 2 * summary.invalid_prose > summary.answers:
        advice = (
            "import them with `--arm free-text` and a new --name"
            if setup.imported
            else "sweep with `--arm free-text`"
        )
        yield (
            f"Invalid for being prose, not JSON: {_part(summary.invalid_prose, summary.answers)}. "
            f"To read prose, {advice}{', and no answer_map' if setup.answer_map else ''}."
        )
        if summary.invalid_prose == summary.answers - summary.valid:
            return
    # `probe` asks a model, and an import has none to ask.
    advice_by_reason = _INVALID | (
        {InvalidReason.UNPARSABLE: "not one JSON object"} if setup.imported else {}
    )
    for reason, count in summary.invalid.items():
        advice = advice_by_reason[InvalidReason(reason)]
        yield f"Invalid ({reason}): {_part(count, summary.answers)}, {advice}."


def _part(count: int, answers: int) -> str:
    whole = counted(answers, "answer")
    return f"all {whole}" if count == answers > 1 else f"{count:,} of {whole}"


def _kappa_text(summary: SetupSummary) -> str:
    return number(summary.category_kappa.mean) if summary.category_kappa else "undefined"


def _bias_notes(report: SetupReport) -> Iterator[str]:
    summary = report.summary
    if habit := summary.habit:
        yield (
            f"Its agreement on the cause is mostly habit: {habit.category} is the category of "
            f"{_part(habit.answers, habit.of)}, whatever the crash, and kappa is "
            f"{_kappa_text(summary)}. Its entropy and cause certainty do not show that it tells "
            "these crashes apart."
        )
    yield from (f"Renaming: {sentence}" for sentence in shift_sentences(report.shifts or {}))
    if report.stored.setup.prompt_arm.answers_per_request > 1:
        yield "An optimistic estimate: hypotheses given in one request anchor each other."


def _text_notes(report: SetupReport) -> Iterator[str]:
    summary = report.summary
    if summary.read_from_text:
        yield (
            f"Read from text, with no judge: the cause, evidence and check of "
            f"{counted(summary.read_from_text, 'answer')}, and the place where none was given."
        )
    if summary.unchecked_quotes:
        yield (
            f"Not checked against a source: {counted(summary.unchecked_quotes, 'quote')} of code "
            "or of a code name. They count in evidence overlap, and as neither found nor invented."
        )
    if summary.without_check:
        yield (
            f"No check was offered in {_part(summary.without_check, summary.valid)}. Such an "
            "answer scores 0 for falsifiability."
        )


def _fix_notes(report: SetupReport) -> Iterator[str]:
    summary = report.summary
    by_reason: dict[str, list[str]] = {}
    for sample_id, reason in report.stored.state.get("untestable", {}).items():
        by_reason.setdefault(reason, []).append(sample_id)
    for reason, (first, *others) in by_reason.items():
        more = f" and {len(others):,} more" if others else ""
        yield f"No patch can be tried for {first}{more}: {reason}."
    if summary.patches.keys() - {"untried"}:
        without = summary.answers - sum(summary.patches.values())
        uncounted = f" {counted(without, 'answer')} had no patch." if without else ""
        yield (
            f"Patches: {tally(summary.patches)}.{uncounted} The shares are of tried patches, and "
            "count each crash once. A passing patch does not prove the cause."
        )


def _method_notes(report: SetupReport) -> Iterator[str]:
    summary, setup = report.summary, report.stored.setup
    for reason, cells in summary.stories_uncompared.items():
        yield f"Stories were not compared in {counted(cells, 'sample')}: {reason}."
    if readers := summary.story_readers:
        by = "; ".join(f"{reader} in {cells:,}" for reader, cells in readers.items())
        yield (
            f"Rival stories are told of {counted(summary.rival_cells, 'sample')}. Stories were "
            f"compared by {by}."
        )
    if summary.evidence_enumerated:
        yield (
            "Evidence was picked from the sample's own lines, so it is grounded by construction."
        )
    if summary.trimmed_cells:
        yield (
            f"Trimmed to fit the model's context: {counted(summary.trimmed_cells, 'sample')}, "
            "library frames and repeats first. Each cell's `trimmed` in --json says what was cut."
        )
    if summary.categories_from_text:
        yield (
            f"The category of {counted(summary.categories_from_text, 'answer')} was read from the "
            f"hypothesis by the {setup.categoriser} model."
        )
    if summary.categories and (unread := summary.valid - sum(summary.categories.values())):
        yield (
            f"No category could be read from {counted(unread, 'valid answer')}, which lowers cause "
            "certainty."
        )
    if truths := summary.unlisted_truths:
        yield (
            f"Not judged on category: {counted(sum(truths.values()), 'sample')} whose true one, "
            f"such as {next(iter(truths))!r}, is not in this setup's list."
        )
    if summary.unread_judgements:
        yield (
            f"The judge gave nothing usable for {counted(summary.unread_judgements, 'answer')}, "
            "which are read from text where that can be done, and otherwise left out."
        )
    if summary.text_unread:
        yield "The embedding model was missing, so nothing was read from hypotheses' text."


def remarks_json(report: Report) -> dict[str, list[str]]:
    """What the report's JSON adds to its figures."""
    return {
        key: [f"{setup.stored.name}: {text}" for setup in report.setups for text in remarks(setup)]
        for key, remarks in (("notes", notes), ("warnings", warnings))
    }


def standing(summaries: Sequence[SetupSummary]) -> str:
    """The report's lead paragraph: which setup is steadiest, and which is most often right."""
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
    kappas = ", ".join(map(_kappa_text, habitual))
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
