"""Each setup's warnings and notes in a report."""

from collections.abc import Iterator, Sequence

from evaluator.answers.answer import InvalidReason
from evaluator.metrics.summary import TRUSTED_CELL_SIZE
from evaluator.reporting.comparison_text import shift_sentences
from evaluator.reporting.report import Report, SetupReport
from evaluator.reporting.words import counted, dollars, number, tally
from evaluator.results.setup import SetupSummary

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


def kappa_text(summary: SetupSummary) -> str:
    return number(summary.category_kappa.mean) if summary.category_kappa else "undefined"


def _bias_notes(report: SetupReport) -> Iterator[str]:
    summary = report.summary
    if habit := summary.habit:
        doubt = "Its entropy and cause certainty do not show that it tells these crashes apart."
        if summary.categories_from_text == sum(summary.categories.values()):
            doubt = "No answer states one, so the habit may be the categoriser's."
        yield (
            f"Its agreement on the cause is mostly habit: {habit.category} is the category of "
            f"{_part(habit.answers, habit.of)}, whatever the crash, and kappa is "
            f"{kappa_text(summary)}. {doubt}"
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
        yield f"Samples with rival stories: {summary.rival_cells:,}. Stories were compared by {by}."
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
