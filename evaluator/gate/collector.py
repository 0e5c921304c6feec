"""Collects the replies about one crash, and reads each once."""

from dataclasses import replace

from evaluator.answers.answer import Answer, RawAnswer
from evaluator.code.checkout import Checkout
from evaluator.gate.rule import Rule
from evaluator.metrics.stories import categories_need_stories
from evaluator.metrics.summary import CellSummary
from evaluator.results.analysis import CellContext, analyse_answers, with_stories_compared


class AnswerCollector:
    """Fields are replaced, never changed in place, so a deadline's thread may read them."""

    def __init__(self, context: CellContext, rule: Rule, checkout: Checkout | None) -> None:
        """Give `checkout` when the assistant may have read more of it than the sample holds."""
        self.context = context
        self.rule = rule
        self.replies: dict[int, RawAnswer] = {}
        """By repeat, which counts the requests from 1."""
        self.answers: list[Answer] = []
        """The replies that have been read, in request order."""
        self.first_answers: dict[int, CellSummary] = {}
        """The summary at each of the rule's looks so far."""
        self.has_code = bool(context.sample.sources or checkout)
        self.named_models: set[str] = set()
        """The `model` of each row that the caller brought."""
        self._checkout = checkout

    @property
    def next_look(self) -> int:
        """How many answers the rule wants to see next."""
        return next(look for look in self.rule.looks if look > len(self.answers))

    def receive(self, reply: RawAnswer) -> None:
        self.replies = self.replies | {reply.repeat: reply}

    def read(self, count: int, *, compare_stories: bool = True) -> None:
        """Read the first `count` replies, beside the files of the checkout that they cite."""
        new = [self.replies[repeat] for repeat in range(len(self.answers) + 1, count + 1)]
        cited = dict(self.context.cited_files)
        if self._checkout:
            for reply in new:
                cited = self._checkout.files_cited(reply.message, self.context.sample) | cited
        if cited != self.context.cited_files:
            self.context = replace(self.context, cited_files=cited)
        self.answers = self._followed_by(self.answers, new, self.context)
        if compare_stories and (
            self.rule.compares_stories or categories_need_stories(self.answers)
        ):
            self.answers = with_stories_compared(self.answers, self.context, None)
        self.first_answers = self.first_answers | {count: CellSummary(self.answers)}

    def use_grouping(self, grouping: str | None) -> None:
        """Take the stories from a judge's reply. The text models stand in for a bad one."""
        answers = self.answers = with_stories_compared(self.answers, self.context, grouping)
        self.first_answers = {count: CellSummary(answers[:count]) for count in self.first_answers}

    def summary_of_all_received(self) -> CellSummary:
        """For a decision that was cut short. There may be no time left to load a text model."""
        answers, replies = self.answers, self.replies
        unread = [replies[repeat] for repeat in sorted(replies) if repeat > len(answers)]
        setup = self.context.setup.model_copy(update={"categoriser": "none"})
        return CellSummary(self._followed_by(answers, unread, replace(self.context, setup=setup)))

    def _followed_by(
        self, answers: list[Answer], new: list[RawAnswer], context: CellContext
    ) -> list[Answer]:
        earlier = [self.replies[answer.repeat] for answer in answers]
        return [*answers, *analyse_answers(new, context, trust_stated=True, earlier=earlier)]
