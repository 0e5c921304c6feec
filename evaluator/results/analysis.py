"""From a cell's raw replies to its analysed answers."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from evaluator.answers.answer import Answer, Followup, InvalidReason, Likeness, RawAnswer
from evaluator.answers.categorising import categorise, judged_category
from evaluator.answers.embedding import EmbeddingUnavailableError, embed
from evaluator.answers.index import SampleIndex
from evaluator.answers.mapping import mapped_paths
from evaluator.answers.reading import read_answer
from evaluator.answers.references import with_classes_marked
from evaluator.answers.replays import replays
from evaluator.answers.stories import (
    LOCAL_READER,
    SAME_WORDS,
    can_compare,
    compare_stories,
    story_text,
)
from evaluator.answers.story_judge import JUDGE, judged_likenesses
from evaluator.assistants.kinds import kind_of
from evaluator.crashes.sample import Sample
from evaluator.depth.outcomes import run_outcome
from evaluator.depth.rubric import grade
from evaluator.metrics.falsifiability.observation import NO_ACTION, NOT_IN_TRACE, NOT_TIED, VAGUE
from evaluator.metrics.falsifiability.score import is_unread, score_step
from evaluator.prompts.prompt import Prompt
from evaluator.setups.arms import SKELETON_FIELDS
from evaluator.setups.setup import Setup

ANALYSIS_VERSION = 4
"""Raise it when a derived value changes. Stored summaries are then rebuilt, and policies warn."""
STORED_PREFIXES = (*range(2, 11), 12, 15, 20, 25, 30, 40, 50, 70, 100, 150, 200, 300, 500, 700)
"""The numbers of answers whose agreement is stored, besides that of the whole cell. A new policy
may stop at these. The gaps grow, so that storing them all costs a small multiple of the last."""
_REASONS_IF_UNREAD = {level.reason for level in (NO_ACTION, NOT_TIED, NOT_IN_TRACE, VAGUE)}
_UNREAD = "only English and Chinese prose is read"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CellContext:
    sample: Sample
    setup: Setup
    prompt: Prompt | None = None
    cited_files: Mapping[str, str] = field(default_factory=dict)
    """Files of the checkout that the user's own assistant read by itself."""
    uses_models: bool = True
    """False when a stored reading takes the place of the text models."""

    @cached_property
    def index(self) -> SampleIndex:
        if not self.cited_files:
            return SampleIndex(self.sample)
        return SampleIndex(self.sample.changed(sources={**self.cited_files, **self.sample.sources}))

    @cached_property
    def embeds(self) -> bool:
        """Checked once for each cell, so that a model installed midway cannot split a cell."""
        return self.uses_models and can_embed()

    @property
    def may_have_read_more(self) -> bool:
        """The user's own assistant can open files, and an imported answer's prompt is unknown."""
        return self.prompt is None or kind_of(self.setup.model).reads_checkout

    @property
    def renaming(self) -> Mapping[str, str]:
        return self.prompt.renaming if self.prompt else {}

    @property
    def citable_lines(self) -> int:
        if self.prompt and self.prompt.citable_lines and not self.cited_files:
            return self.prompt.citable_lines
        return len(self.index.units)

    @property
    def gives_regions(self) -> bool:
        """Whether a valid answer could name a place at all."""
        if answer_map := self.setup.answer_map:
            mapped = mapped_paths(answer_map, SKELETON_FIELDS)
            from_text = "fault_hypothesis" in mapped and "verification_code" not in mapped
            return from_text or "fault_location" in mapped or "evidence_from_stack" in mapped
        return True


def can_embed() -> bool:
    try:
        embed(["ready"])
    except EmbeddingUnavailableError as error:
        _warn_once(str(error))
        return False
    return True


@cache
def _warn_once(reason: str) -> None:
    log.warning("%s. Until then, what is read from a hypothesis' text is unknown.", reason)


def _read_text_categories(valid: Sequence[tuple[RawAnswer, Answer]], context: CellContext) -> None:
    setup = context.setup
    if setup.categoriser == "judge":
        for raw, answer in valid:
            if reply := raw.followups.get(Followup.CATEGORY):
                answer.text_category = judged_category(reply, setup.categories)
        return
    readable = [(answer, answer.cause) for _, answer in valid if answer.cause]
    if setup.categoriser == "embedding" and readable and context.embeds:
        causes = [with_classes_marked(cause, context.index) for _, cause in readable]
        categories = categorise(causes, setup.categories)
        for (answer, _), category in zip(readable, categories, strict=True):
            answer.text_category = category


def analyse_answers(
    raws: Sequence[RawAnswer],
    context: CellContext,
    *,
    trust_stated: bool = False,
    earlier: Sequence[RawAnswer] = (),
) -> list[Answer]:
    """No answer depends on a later one, so the first K results are those of the first K replies.

    With `trust_stated`, no category is read from the text of an answer that states one.
    `earlier` holds the cell's replies that are analysed already, of which these may be copies.
    """
    copies = replays([*earlier, *raws])
    answers = [
        Answer(raw.repeat, InvalidReason.REPLAYED, copies[raw.repeat])
        if raw.repeat in copies
        else read_answer(raw, context.setup, context.index, context.renaming)
        for raw in raws
    ]
    valid = [(raw, answer) for raw, answer in zip(raws, answers, strict=True) if answer.valid]
    for raw, answer in valid:
        _score(answer, raw, context)
    unread = [
        (raw, answer) for raw, answer in valid if not (trust_stated and answer.stated_category)
    ]
    _read_text_categories(unread, context)
    return answers


def with_stories_compared(
    answers: Sequence[Answer], context: CellContext, grouping: str | None, *, keep: bool = False
) -> list[Answer]:
    """The answers, each with its likeness to those before it. See `story_likenesses`."""
    with_hypothesis = [answer for answer in answers if answer.hypothesis]
    likenesses = iter(story_likenesses(with_hypothesis, context, grouping, keep=keep))
    return [
        replace(answer, likeness=next(likenesses)) if answer.hypothesis else answer
        for answer in answers
    ]


def story_likenesses(
    answers: Sequence[Answer], context: CellContext, grouping: str | None, *, keep: bool = False
) -> list[Likeness]:
    """Each answer's likeness to earlier ones, from the judge's `grouping` if that is usable.

    Every answer must have a hypothesis.
    With `keep`, the entailment model's results are cached on disk.
    """
    if grouping and (judged := judged_likenesses(grouping, answers)):
        return judged
    with_models = context.setup.categoriser != "none"
    found = compare_stories(answers, context.sample.trace, with_models=with_models, keep=keep)
    if not (keep and found and found[-1].reader == SAME_WORDS):
        return found
    # Identical answers count in a mean only where differing ones would have been read too.
    if context.setup.judge or (with_models and can_compare(story_text(answers[0]))):
        reader = JUDGE if context.setup.judge else LOCAL_READER
        return [replace(likeness, reader=reader) for likeness in found]
    return found


def stored_grouping(raws: Sequence[RawAnswer]) -> str | None:
    return raws[-1].followups.get(Followup.STORIES) if raws else None


def own_words(answer: Answer) -> str:
    """What a rubric grades. Quoted evidence is left out, since it only repeats the prompt."""
    if answer.from_text:
        return answer.hypothesis or ""
    return "\n".join(text for text in (answer.hypothesis, answer.verification) if text)


def _score_check(answer: Answer, check: str, context: CellContext) -> None:
    index = context.index
    reported = _fault_description(answer) if context.may_have_read_more else ""
    step = score_step(check, index.identifiers, index.units, index.lines, reported)
    if step.reason in _REASONS_IF_UNREAD and is_unread(check):
        answer.falsifiability_reason = _UNREAD
        return
    # Without sources, a name that the assistant read looks the same as an invented one.
    is_unknown = step is NOT_IN_TRACE and context.may_have_read_more
    answer.falsifiability = None if is_unknown else step.score
    answer.falsifiability_reason = step.reason


def _fault_description(answer: Answer) -> str:
    """What an answer says of the fault, apart from its check."""
    explanation = answer.cause if answer.from_text else answer.hypothesis
    quotes = [f"`{cited.quote}`" for cited in answer.evidence or ()]
    parts = (explanation, answer.location, *(answer.regions or ()), *quotes, answer.patch)
    return "\n".join(filter(None, parts))


def _score(answer: Answer, raw: RawAnswer, context: CellContext) -> None:
    if answer.verification is not None:
        _score_check(answer, answer.verification, context)
    elif answer.offers_no_check and is_unread(answer.hypothesis or ""):
        answer.falsifiability_reason = _UNREAD
    elif answer.offers_no_check:
        answer.falsifiability, answer.falsifiability_reason = 0.0, "no check was offered"
    if Followup.RUN in raw.followups:
        answer.run_outcome = run_outcome(raw.followups[Followup.RUN])
    if context.sample.rubric and answer.hypothesis is not None:
        result = grade(context.sample, own_words(answer), raw.followups.get(Followup.RUBRIC))
        if result is not None:
            answer.rubric_score, answer.rubric_level = result.score, result.level
            answer.rubric_items = tuple(result.items)
