"""One setup's answers to one sample, as stories and one by one, with buttons for a verdict."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial

import streamlit as st

from dashboard import address, parts
from dashboard.context import PageContext
from dashboard.views import labelling
from evaluator.answers.answer import Answer
from evaluator.metrics.summary import METRICS
from evaluator.reporting.marked_text import is_prose, marked_hypothesis
from evaluator.reporting.panels import RUN_OUTCOMES, defined
from evaluator.reporting.sample import story_facts, with_names_found
from evaluator.results.cache import CellReading
from evaluator.store.labels import hypothesis_key

_PAGE_SIZE = 12
_MOST_STORIES, _MOST_WORDINGS = 6, 3

_show = partial(parts.show, template="answers.html")


class Answers:
    def __init__(self, context: PageContext, reading: CellReading) -> None:
        self.context, self.reading = context, reading
        self.summary, self.stories = reading.summary(), story_facts(reading)

    def show_stories(self) -> None:
        if not self.stories:
            return
        _show("stories_heading", self.summary, len(self.stories))
        numbered = list(enumerate(self.stories, start=1))
        most = _MOST_WORDINGS if self.summary.stories_uncompared else _MOST_STORIES
        # The typical answer's verdict decides accuracy, so its story is always shown.
        shown = [
            (number, facts)
            for number, facts in numbered
            if number <= most or self.summary.representative in facts.story.repeats
        ]
        if len(shown) < len(numbered) and address.toggle(f"Show all {len(numbered)}", "stories"):
            shown = numbered
        for number, facts in shown:
            answers = facts.story.answers
            with st.container(border=True, gap="xsmall"):
                colours, judged = self.context.palette.categories, self._verdict_counts(answers)
                _show("story", number, facts, self.summary, colours, judged)
                labelling.verdict_buttons(self.context, self.reading, "story", answers)

    def show_each(self) -> None:
        reading, typical = self.reading, self.summary.representative
        parts.section(
            "The answers",
            f"Those of {reading.stored.name}. The typical one comes first: a verdict on it decides "
            f"whether the cause is right. {defined(METRICS['falsifiability'])}",
        )
        if long := any(map(is_prose, reading.answers)):
            _show("marks_key")
        pairs = list(zip(reading.raws, reading.answers, strict=True))
        pairs.sort(key=lambda pair: pair[1].repeat != typical)
        pages = math.ceil(len(pairs) / _PAGE_SIZE)
        page = address.chosen(address.ANSWERS_PAGE, range(1, pages + 1), 1, "page of answers")
        if pages > 1:
            st.pagination(pages, **address.binding(address.ANSWERS_PAGE, page, 1))
        grid = st.grid(2, min_column_width=480) if long else st.grid(4, min_column_width=360)
        for raw, answer in pairs[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]:
            with grid.container(border=True, height="stretch", vertical_alignment="distribute"):
                self._card(answer, raw.message)
                if answer.valid and answer.hypothesis:
                    labelling.verdict_buttons(self.context, reading, "answer", [answer])

    def _card(self, answer: Answer, raw_text: str) -> None:
        answer = with_names_found(answer, self.reading.context.index)
        stories = enumerate([] if self.summary.stories_uncompared else self.stories, start=1)
        story = next((n for n, facts in stories if answer.repeat in facts.story.repeats), None)
        _show(
            "answer",
            answer,
            marked_hypothesis(answer) if is_prose(answer) else None,
            raw_text,
            story,
            answer.repeat == self.summary.representative,
            self._verdict_counts([answer]),
            self.context.palette.categories,
            RUN_OUTCOMES.get(answer.run_outcome or ""),
        )

    def _verdict_counts(self, answers: Sequence[Answer]) -> Counter[str]:
        """How many of the answers are confirmed, refuted or disputed, over all authors."""
        known = self.reading.resolved
        counts: Counter[str] = Counter()
        for key in (hypothesis_key(answer.hypothesis) for answer in answers if answer.hypothesis):
            if key in known.disputed:
                counts["disputed"] += 1
            elif key in known.verdicts:
                word = "confirmed" if known.verdicts[key] else "refuted"
                counts[word + ", model-labelled" * (key in known.by_model)] += 1
        return counts
