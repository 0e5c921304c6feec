"""The answers received about one crash, read by the same analysis as a sweep's."""

from collections.abc import Collection
from dataclasses import replace

from evaluator.analysis.answers import analyse_answers
from evaluator.analysis.cell import count_cached, is_invalid_prose
from evaluator.analysis.context import CellContext
from evaluator.answers.answer import Answer, RawAnswer
from evaluator.crashes.checkout import Checkout
from evaluator.gate.rule import Rule, Verdict
from evaluator.gate.stopping import answers_to_ask, settled_verdict


class Inquiry:
    """One thread adds answers. Another may read `answers` at any time, as at a deadline."""

    def __init__(self, context: CellContext, rule: Rule, checkout: Checkout | None) -> None:
        """`checkout` is given when the assistant may have read more of it than the sample holds."""
        self.context = context
        self.rule = rule
        self.answers: list[Answer] = []
        self._checkout = checkout
        self._raws: list[RawAnswer] = []

    def add(self, raws: list[RawAnswer]) -> None:
        self._raws = sorted([*self._raws, *raws], key=lambda raw: raw.repeat)
        if self._checkout:
            for raw in raws:
                cited = self._checkout.files_cited(raw.reply.text, self.context.sample)
                self.context = replace(
                    self.context, cited_files=cited | {**self.context.cited_files}
                )
        self.answers = self._analysed()

    def verdict(self, answers: list[Answer]) -> Verdict | None:
        return settled_verdict(answers, self.rule, sources_may_grow=bool(self._checkout))

    def wanted(self) -> int:
        """How many answers to request next: none once the verdict is settled."""
        if self.verdict(self.answers):
            return 0
        return answers_to_ask(self.answers, self.rule, sources_may_grow=bool(self._checkout))

    def caveats(self, calibrated_versions: Collection[str]) -> list[str]:
        """What makes these answers worth less than their agreement suggests."""
        caveats = []
        if self.context.prompt and self.context.prompt.trimmed:
            caveats.append(f"The crash was trimmed to fit the model: {self.context.prompt.trimmed}")
        if count_cached(self._raws):
            caveats.append(
                "Some replies are copies from a cache, so their agreement is no evidence."
            )
        # In this order, since a reply may arrive meanwhile.
        answers = self.answers
        raws = {raw.repeat: raw for raw in self._raws}
        if 2 * sum(is_invalid_prose(raws[one.repeat], one) for one in answers) > len(answers):
            caveats.append(
                "Most replies are prose, not JSON. To read prose, use a setup whose arm is "
                "free-text (--arm free-text)."
            )
        provenances = (raw.reply.provenance for raw in self._raws if raw.reply.provenance)
        versions = {one.model_version for one in provenances if one.model_version}
        if calibrated_versions and (new := versions.difference(calibrated_versions)):
            caveats.append(
                f"The policy was not calibrated on {min(new)}, which answered. Calibrate again."
            )
        return caveats

    def _analysed(self) -> list[Answer]:
        """A stated category outranks one read from the text, so the embedding model, which may
        have to be downloaded, is loaded only for an answer that states none."""
        setup = self.context.setup
        if setup.categoriser == "embedding":
            stated_only = setup.model_copy(update={"categoriser": "none"})
            answers = analyse_answers(self._raws, replace(self.context, setup=stated_only))
            if all(answer.category or not answer.hypothesis for answer in answers):
                return answers
        return analyse_answers(self._raws, self.context)
