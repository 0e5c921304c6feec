"""What a reader must know of the numbers: each setup's caveats, and which is steadiest."""

from collections.abc import Sequence

from evaluator.answers.answer import InvalidReason
from evaluator.metrics.kappa import WEAK_KAPPA
from evaluator.metrics.summary import METRICS, TRUSTED_CELL_SIZE
from evaluator.reporting.comparison_text import shift_sentences
from evaluator.reporting.report import Report, SetupReport
from evaluator.reporting.words import counted, dollars, number, percent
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
    InvalidReason.NO_EVIDENCE: "without evidence, or the counter-evidence "
    "that their arm demands: "
    "the prompt must ask for at least one quoted line",
    InvalidReason.REPLAYED: "played back by a response cache: turn that cache off",
}

# Entropy would flatter a setup whose answers are mostly invalid.
_STEADINESS = {
    "cause_certainty": "of its answers name a crash's commonest category",
    "region_consensus": "of its votes go to a crash's leading place",
}


def warnings(one: SetupReport) -> list[str]:
    """Signs that the answers are not what they seem to be."""
    summary = one.summary
    found = []
    if summary.cached_replies:
        found.append(
            f"{counted(summary.cached_replies, 'answer')} came from a gateway's response cache, "
            "which would pass for perfect consistency, so each counts as invalid. Turn that cache "
            "off, and sweep under a new --name."
        )
    if summary.mixed_host_cells:
        found.append(
            f"Several hosts answered within {counted(summary.mixed_host_cells, 'cell')} "
            f"({', '.join(summary.hosts)}), and their differences may pass for drift. Name one "
            "in params.extra_body.provider.only."
        )
    if len(summary.model_versions) > 1:
        versions = ", ".join(summary.model_versions)
        found.append(f"The provider's model version changed within the sweep: {versions}.")
    if summary.incomparable_cells:
        found.append(
            f"Not judged on place: {counted(summary.incomparable_cells, 'sample')} whose label "
            f"cannot be compared with the answers. {summary.first_incomparable}"
        )
    return found


def named_warnings(reports: Sequence[SetupReport]) -> list[str]:
    """Each once, after the names of the setups that it holds for."""
    names: dict[str, list[str]] = {}
    for one in reports:
        for text in warnings(one):
            names.setdefault(text, []).append(one.stored.name)
    return [f"{', '.join(whose)}: {text}" for text, whose in names.items()]


def notes(one: SetupReport) -> list[str]:
    return [
        *_progress_notes(one),
        *_spend_notes(one),
        *_schema_notes(one),
        *_invalid_notes(one),
        *_habit_notes(one),
        *_story_notes(one),
        *_text_notes(one),
        *_method_notes(one),
    ]


def _progress_notes(one: SetupReport) -> list[str]:
    summary = one.summary
    found = []
    if stopped := one.stored.state.get("stopped"):
        found.append(f"Stopped: {stopped}")
    if summary.incomplete_cells:
        found.append(
            f"Unfinished: {summary.incomplete_cells:,} of {counted(summary.cells, 'cell')}, which "
            "are left out of the means."
        )
    if summary.small_cells:
        found.append(
            f"Too small to trust: {counted(summary.small_cells, 'cell')} of fewer than "
            f"{TRUSTED_CELL_SIZE} answers."
        )
    if summary.placeless_cells:
        found.append(
            f"No answer names a place for {counted(summary.placeless_cells, 'sample')}. That is 0 "
            "in the mean region consensus, but is not ranked as drift."
        )
    if 1 in summary.cell_sizes:
        found.append("A cell of one answer has no agreement, and is left out of those means.")
    if len(summary.cell_sizes) > 1:
        found.append(
            f"Cells have {summary.cell_sizes[0]} to {summary.cell_sizes[-1]} answers, and small "
            "ones read low on entropy: see entropy_corrected."
        )
    return found


def _spend_notes(one: SetupReport) -> list[str]:
    found = []
    if one.summary.cost is not None and (beyond := one.cost_beyond_answers):
        others = (
            "the judge, " * bool(one.stored.setup.judge) + "failed requests or unusable replies"
        )
        found.append(
            f"Spent: {dollars(one.spend.cost)}, of which {dollars(beyond)} was for {others}."
        )
    if one.spend.reserved:
        found.append(
            f"Reserved, beside the {dollars(one.spend.cost)} known to be spent: up to "
            f"{dollars(one.spend.reserved)} for requests that are pending, or that ended without "
            "reporting a cost."
        )
    return found


def _schema_notes(one: SetupReport) -> list[str]:
    mode = one.stored.state.get("assistant", {}).get("schema_mode")
    setup = one.stored.setup
    if mode not in ("json_object", "prompt") or not setup.prompt_arm.fields:
        return []
    why = "as params ask" if "schema_mode" in setup.params else "after the provider refused it"
    return [f"The schema was not enforced: it was dropped {why} (schema mode {mode})."]


def _invalid_notes(one: SetupReport) -> list[str]:
    summary, setup = one.summary, one.stored.setup
    found = []
    if 2 * summary.invalid_prose > summary.answers:
        cure = (
            "import them with `--arm free-text` and a new --name"
            if setup.imported
            else "sweep with `--arm free-text`"
        )
        found.append(
            f"Invalid for being prose, not JSON: {_part(summary.invalid_prose, summary.answers)}. "
            f"To read prose, {cure}{', and no answer_map' if setup.answer_map else ''}."
        )
        if summary.invalid_prose == summary.answers - summary.valid:
            return found
    # `probe` asks a model, and an import has none to ask.
    cures = _INVALID | ({InvalidReason.UNPARSABLE: "not one JSON object"} if setup.imported else {})
    return found + [
        f"Invalid ({reason}): {_part(count, summary.answers)}, {cures[InvalidReason(reason)]}."
        for reason, count in summary.invalid.items()
    ]


def _part(count: int, answers: int) -> str:
    whole = counted(answers, "answer")
    return f"all {whole}" if count == answers > 1 else f"{count:,} of {whole}"


def _habit_notes(one: SetupReport) -> list[str]:
    habit, kappa = one.summary.habit, one.summary.category_kappa
    if habit is None:
        return []
    beyond = f"kappa is {number(kappa.mean)}" if kappa else "kappa is undefined"
    return [
        f"Its agreement on the cause is mostly habit: {habit.category} is the category of "
        f"{_part(habit.answers, habit.of)}, whatever the crash, and {beyond}. Its entropy and "
        "cause certainty do not show that it tells these crashes apart."
    ]


def _story_notes(one: SetupReport) -> list[str]:
    summary = one.summary
    found = [
        f"Stories were not compared in {counted(cells, 'sample')}: {reason}."
        for reason, cells in summary.stories_uncompared.items()
    ]
    if readers := summary.story_readers:
        by = "; ".join(f"{reader} in {cells:,}" for reader, cells in readers.items())
        found.append(
            f"Rival stories are told of {counted(summary.rival_cells, 'sample')}. Stories were "
            f"compared by {by}."
        )
    return found


def _text_notes(one: SetupReport) -> list[str]:
    summary = one.summary
    found = []
    if summary.read_from_text:
        found.append(
            f"Read from text, with no judge: the cause, evidence and check of "
            f"{counted(summary.read_from_text, 'answer')}, and the place where none was given."
        )
    if summary.unchecked_quotes:
        found.append(
            f"Not checked against a source: {counted(summary.unchecked_quotes, 'quote')} of code "
            "or of a code name. They count in evidence overlap, and as neither found nor invented."
        )
    if summary.without_check:
        found.append(
            f"No check was offered in {_part(summary.without_check, summary.valid)}. Such an "
            "answer scores 0 for falsifiability."
        )
    return found


def _method_notes(one: SetupReport) -> list[str]:
    summary, setup = one.summary, one.stored.setup
    found = [f"Renaming: {sentence}" for sentence in shift_sentences(one.shifts or {})]
    if setup.prompt_arm.answers_per_request > 1:
        found.append("An optimistic estimate: hypotheses given in one request anchor each other.")
    if summary.evidence_enumerated:
        found.append(
            "Evidence was picked from the sample's own lines, so it is grounded by construction."
        )
    if summary.trimmed_cells:
        found.append(
            f"Trimmed to fit the model's context: {counted(summary.trimmed_cells, 'sample')}, "
            "library frames and repeats first. Each cell's `trimmed` in --json says what was cut."
        )
    if summary.categories_from_text:
        found.append(
            f"The category of {counted(summary.categories_from_text, 'answer')} was read from the "
            f"hypothesis by the {setup.categoriser} model."
        )
    if summary.categories and (unread := summary.valid - sum(summary.categories.values())):
        found.append(
            f"No category could be read from {counted(unread, 'valid answer')}, which lowers cause "
            "certainty."
        )
    if truths := summary.unlisted_truths:
        found.append(
            f"Not judged on category: {counted(sum(truths.values()), 'sample')} whose true one, "
            f"such as {next(iter(truths))!r}, is not in this setup's list."
        )
    if summary.unread_judgements:
        found.append(
            f"The judge gave nothing usable for {counted(summary.unread_judgements, 'answer')}, "
            "which are read from text where that can be done, and otherwise left out."
        )
    if summary.text_unread:
        found.append("The embedding model was missing, so nothing was read from hypotheses' text.")
    return found


def remarks_json(report: Report) -> dict[str, list[str]]:
    """What the report's JSON adds to its figures."""
    return {
        key: [f"{one.stored.name}: {text}" for one in report.setups for text in remarks(one)]
        for key, remarks in (("notes", notes), ("warnings", warnings))
    }


def standing(summaries: Sequence[SetupSummary]) -> str:
    if not any(one.cells > one.incomplete_cells for one in summaries):
        return "No sample has all its answers yet, so there is nothing to compare."
    parts = (_steadiest, _habits, _most_right, unequal_footing)
    return " ".join(filter(None, (sentence(summaries) for sentence in parts)))


def unequal_footing(summaries: Sequence[SetupSummary]) -> str:
    """Why means that stand side by side cannot be compared, if they cannot."""
    differences = []
    if len({one.cells - one.incomplete_cells for one in summaries}) > 1:
        differences.append("have finished different samples")
    if len({tuple(one.cell_sizes) for one in summaries if one.cell_sizes}) > 1:
        differences.append("have different numbers of answers a sample")
    if not differences:
        return ""
    return f"The setups {' and '.join(differences)}, so compare them in pairs."


def _ranked(summaries: Sequence[SetupSummary], key: str) -> list[tuple[str, Estimate]]:
    known = [(one.setup, one.metrics[key]) for one in summaries if one.metrics[key].samples]
    return sorted(known, key=lambda item: -(item[1].mean or 0))


def _steadiest(summaries: Sequence[SetupSummary]) -> str:
    key = max(_STEADINESS, key=lambda key: sum(bool(one.metrics[key].mean) for one in summaries))
    ranked = _ranked(summaries, key)
    if {size for one in summaries for size in one.cell_sizes} == {1}:
        return "With one answer a crash, steadiness is unknown."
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
    score = f"{round(best.mean * best.samples):,} of {best.samples:,} labelled"
    if len(ranked) == 1:
        return f"{'It' if len(summaries) == 1 else name} has {what} on {score}."
    return f"{name} most often has {what}{_doubt(ranked)}: on {score}."


def _doubt(ranked: Sequence[tuple[str, Estimate]]) -> str:
    (_, best), *others = ranked
    if best.mean == others[0][1].mean:
        return ", in a tie"
    apart = all(
        best.low is not None and other.high is not None and best.low > other.high
        for _, other in others
    )
    return "" if apart else ", though not clearly"
