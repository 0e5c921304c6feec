"""A cell is one setup's answers to one sample. `CellSummary` defines every metric of a cell.

To add a metric, add a method under `@metric`. Reports, comparisons, `--require`, the notebook and
the dashboard find it in `METRICS`, and stored summaries are rebuilt when this file changes.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from math import fsum
from typing import Any, Literal

from evaluator.answers.answer import Answer, Citation
from evaluator.answers.stories import SAME_WORDS
from evaluator.code.places import any_true
from evaluator.metrics import agreement, entropy, jaccard, region
from evaluator.metrics import stories as story
from evaluator.metrics.declaring import Metric, Value, declared_values, metric, value
from evaluator.metrics.intervals import mean

TRUSTED_CELL_SIZE = 5
WEAK_BELOW = 0.5
MOST_PLACES = 3
_SHARES_OF_ANSWERS = ("cause_certainty", "region_consensus")
_HEDGE_FACTOR = 0.75

LabelStatus = Literal["unlabelled", "labelled", "disputed", "cannot_tell"]


@dataclass(frozen=True, slots=True)
class MetricInputs:
    """What some metrics need besides the answers. A metric whose input is missing is unknown."""

    category_count: int | None = None
    citable_lines: int | None = None
    gives_regions: bool = True
    embeds: bool = False
    """The setup reads text with the embedding model, and that model is available."""
    cutoffs: agreement.Cutoffs = field(default_factory=agreement.Cutoffs)
    true_category: str | None = None
    mark_region: Callable[[str | None], tuple[bool | None, str | None]] | None = None
    """Returns whether a region is right, or None and the reason why that cannot be judged."""
    verdict_on: Callable[[str], bool | None] | None = None
    """A person's verdict on a hypothesis."""


_NO_INPUTS = MetricInputs()


class CellSummary:
    """Built from answers in repeat order, or from stored values passed as keywords.

    Values are computed on first use, so the gate pays only for those that it reads. Their names
    are the keys of a cell in the report's JSON.
    """

    def __init__(
        self,
        given: Sequence[Answer] | None = None,
        inputs: MetricInputs = _NO_INPUTS,
        **values: Any,
    ) -> None:
        if unknown := values.keys() - KEYS.keys():
            raise TypeError(f"a cell summary has no {min(unknown)}")
        if given is not None:
            self.given = tuple(story.with_story_categories(given))
            self.usable = [answer for answer in self.given if answer.valid]
        self.inputs = inputs
        vars(self).update(values)

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)

    def changed(self, **values: Any) -> "CellSummary":
        """A copy with other values. Values that were already computed are not recomputed."""
        computed = {key: self[key] for key in vars(self) if key in KEYS}
        return CellSummary(vars(self).get("given"), self.inputs, **computed | values)

    def as_json(self) -> dict[str, Any]:
        return {key: self[key] for key, declared in KEYS.items() if declared.reported}

    def measured(self, key: str) -> Any:
        """The value to use in means and rankings, or None where it would bias them.

        A single answer always agrees with itself. Story agreement from identical wording is known
        only when it is perfect.
        """
        if key == "story_agreement" and self.story_reader == SAME_WORDS:
            return None
        return None if self.answers < 2 and key in _SHARES_OF_ANSWERS else self[key]

    @property
    def names_no_place(self) -> bool:
        return bool(self.valid) and self.region_consensus == 0

    @property
    def place_agreement(self) -> float | None:
        """Place consensus, for rankings. Answers that name no place do not drift on it."""
        return None if self.names_no_place else self.measured("region_consensus")

    @property
    def stability(self) -> float | None:
        """Ranks cells from drifting to steady. It is not the gate's score."""
        shared = (self.jaccard, self.place_agreement, self.measured("story_agreement"))
        return mean((self.measured("cause_certainty"), *shared))

    # What was asked, and what the answers say.

    sample_id = Value[str]()
    setup = Value[str]()
    model = Value[str]()
    planned = Value[int]()

    @value(gated=True)
    def answers(self) -> int:
        return len(self.given)

    @value(gated=True)
    def valid(self) -> int:
        return len(self.usable)

    @value()
    def complete(self) -> bool:
        return self.answers >= self.planned

    @value()
    def too_small(self) -> bool:
        return self.answers < TRUSTED_CELL_SIZE

    @value()
    def invalid(self) -> dict[str, int]:
        return count_names(answer.invalid_reason for answer in self.given)

    @value()
    def repaired(self) -> int:
        return sum(bool(answer.repairs) for answer in self.usable)

    @value()
    def categories(self) -> dict[str, int]:
        return count_names(self._categories)

    @value(gated=True)
    def category(self) -> str | None:
        return next(iter(self.categories), None)

    @value()
    def categories_from_text(self) -> int:
        return len(self._categories) - sum(bool(answer.stated_category) for answer in self.usable)

    @value(reported=False)
    def places(self) -> list[tuple[str, ...]]:
        """The regions of each answer that can give any, as named. A shift is measured on them."""
        return [answer.regions for answer in self.usable if answer.regions is not None]

    @value()
    def stories(self) -> list[list[int]] | None:
        """The repeats that state each distinct cause, the commonest first."""
        return story.group_stories(self._with_hypothesis)

    @value()
    def story_count(self) -> int | None:
        return len(self.stories) if self.stories else None

    @value(gated=True)
    def rival_stories(self) -> bool:
        """Story agreement is too low for the answers to share one cause."""
        return story.are_rivals(self.story_agreement)

    @value(gated=True)
    def story_reader(self) -> str | None:
        """The models, or the judge, that compared the stories."""
        last = self._with_hypothesis[-1].likeness if self.story_agreement is not None else None
        return last.reader if last else None

    @value(reported=False)
    def story_model_missing(self) -> bool:
        return any(
            answer.likeness and answer.likeness.model_missing for answer in self._with_hypothesis
        )

    @value(gated=True)
    def stories_uncompared(self) -> str | None:
        """Why two hypotheses or more have no story agreement."""
        return story.why_uncompared(self._with_hypothesis)

    @Value
    def _with_hypothesis(self) -> list[Answer]:
        return [answer for answer in self.usable if answer.hypothesis]

    @Value
    def _categories(self) -> list[str]:
        return [answer.category for answer in self.usable if answer.category is not None]

    @Value
    def _evidence(self) -> list[jaccard.Evidence]:
        return jaccard.cited_evidence(self.usable)

    @Value
    def _ballots(self) -> list[tuple[str, ...]]:
        return region.group_nearby([answer.regions or () for answer in self.usable])

    @Value
    def _votes(self) -> dict[str, Fraction]:
        return region.region_votes(self._ballots)

    @Value
    def _region_mark(self) -> tuple[bool | None, str | None]:
        mark = self.inputs.mark_region
        return mark(self.region) if mark and self.region_consensus is not None else (None, None)

    @value(gated=True)
    def region(self) -> str | None:
        return max(self._votes, key=self._votes.__getitem__, default=None)

    @value()
    def pattern(self) -> str | None:
        """A key of `agreement.PATTERNS`."""
        cutoffs = self.inputs.cutoffs
        if self.valid < 2:
            return "insufficient"
        if self.cause_certainty is None or self.jaccard is None:
            return None
        if self.cause_certainty >= cutoffs.certainty and not self.rival_stories:
            return "stable" if self.jaccard > cutoffs.jaccard else "surface"
        return "region_only" if agreement.agrees_on_place(self, cutoffs) else "scattered"

    label = Value[LabelStatus]()

    @value(gated=True)
    def representative(self) -> int | None:
        """The repeat number of the most typical answer."""
        return agreement.most_typical(self.usable, self._ballots, self.category, self.region)

    # The metrics.

    @metric(
        "Category entropy",
        "How much the root-cause category varies, in bits: 0 is one cause every time, "
        "1 is a coin toss between two.",
        "lower",
        ceiling=None,
    )
    def entropy(self) -> float | None:
        return entropy.entropy(self._categories)

    @metric(
        "Corrected entropy",
        "Category entropy without the low bias of a small cell. Use it across different repeats.",
        "lower",
        ceiling=None,
    )
    def entropy_corrected(self) -> float | None:
        count = self.inputs.category_count
        return entropy.corrected_entropy(self._categories, count) if count else None

    @metric(
        "Meaning entropy",
        "Entropy of the hypotheses grouped by meaning, since two causes can share a category.",
        "lower",
        ceiling=None,
    )
    def meaning_entropy(self) -> float | None:
        return entropy.hypothesis_entropy(self.usable) if self.inputs.embeds else None

    @metric(
        "Cause certainty",
        "The share of all answers, invalid ones included, that name the commonest category.",
        "higher",
        gated=True,
    )
    def cause_certainty(self) -> float | None:
        if not self.given or (self.usable and not self.categories):
            return None
        return max(self.categories.values(), default=0) / self.answers

    @metric(
        "Story agreement",
        "The chance that two answers state one and the same cause, in whatever words.",
        "higher",
        gated=True,
    )
    def story_agreement(self) -> float | None:
        return story.story_agreement(self._with_hypothesis)

    @metric(
        "Evidence overlap",
        "The Jaccard overlap of the lines that two answers cite: 1 is the same lines, 0 is none.",
        "higher",
        gated=True,
    )
    def jaccard(self) -> float | None:
        return jaccard.jaccard(self._evidence)

    @metric("Overlap by chance", "The overlap expected from citing as many lines at random.", None)
    def jaccard_chance(self) -> float | None:
        lines = self.inputs.citable_lines
        return None if lines is None else jaccard.chance_jaccard(self._evidence, lines)

    @metric(
        "Grounded quotes",
        "The share of evidence quotes that really stand in the crash or its sources.",
        "higher",
    )
    def grounded_share(self) -> float | None:
        quotes = (cited for answer in self.usable for cited in answer.evidence or ())
        return mean(cited.span is not None for cited in quotes if cited.checked)

    @metric(
        "Falsifiability",
        "Whether the verification step could prove the hypothesis wrong: 0 observes nothing, "
        "1 observes this crash and says which result refutes it.",
        "higher",
    )
    def falsifiability(self) -> float | None:
        return mean(answer.falsifiability for answer in self.usable)

    @metric(
        "Weak steps", "The share of verification steps that observe nothing of this crash.", "lower"
    )
    def weak_share(self) -> float | None:
        scores = (answer.falsifiability for answer in self.usable)
        return mean(score < WEAK_BELOW for score in scores if score is not None)

    @metric(
        "Place consensus",
        "The leading place's share of the votes. Each answer has one vote, split evenly among the "
        "places that it names.",
        "higher",
        gated=True,
    )
    def region_consensus(self) -> float | None:
        if not self.given or not (self.places if self.usable else self.inputs.gives_regions):
            return None
        return float(max(self._votes.values(), default=0) / self.answers)

    @value(gated=True)
    def region_named(self) -> float | None:
        """The share of all answers that name the region, alone or among others."""
        naming = sum(self.region in ballot for ballot in self._ballots)
        return naming / self.answers if self.region else None

    @metric("Valid answers", "The share of answers that can be read.", "higher")
    def valid_share(self) -> float | None:
        return mean(answer.valid for answer in self.given)

    @metric("Own confidence", "What the model reports of itself.", None, gated=True)
    def confidence(self) -> float | None:
        return mean(answer.confidence for answer in self.usable)

    @metric("Empty counter-evidence", "The share of answers that give no counter-evidence.", None)
    def counter_empty_share(self) -> float | None:
        counters = (answer.counter_evidence for answer in self.usable)
        return mean(not counter for counter in counters if counter is not None)

    @metric(
        "Repeated counter-evidence",
        "The share of answers whose counter-evidence only repeats their evidence.",
        None,
    )
    def counter_repeats_share(self) -> float | None:
        return mean(
            bool(answer.counter_evidence)
            and _lines(answer.counter_evidence) <= _lines(answer.evidence)
            for answer in self.usable
            if answer.counter_evidence is not None and answer.evidence is not None
        )

    @metric(
        "Label disagrees with text",
        "How often the model's own category differs from the one read from its hypothesis.",
        None,
    )
    def label_disagreement(self) -> float | None:
        both = (answer for answer in self.usable if answer.stated_category and answer.text_category)
        return mean(answer.stated_category != answer.text_category for answer in both)

    @metric(
        "Discriminating steps",
        "Of the steps that were run, the share that tell the crash from its fix.",
        "higher",
    )
    def discriminating_share(self) -> float | None:
        return mean(
            answer.run_outcome == "discriminates" for answer in self.usable if answer.run_outcome
        )

    @metric(
        "Static score agrees with run",
        "Of the steps that were run, the share that score 0.5 or more just when they discriminate.",
        None,
    )
    def run_agreement(self) -> float | None:
        return mean(
            (answer.falsifiability >= WEAK_BELOW) == (answer.run_outcome == "discriminates")
            for answer in self.usable
            if answer.run_outcome and answer.falsifiability is not None
        )

    @metric("Rubric score", "Points on the sample's rubric.", "higher", ceiling=100)
    def rubric_score(self) -> float | None:
        return mean(answer.rubric_score for answer in self.usable)

    @metric("Rubric level", "Debugging depth, from 0 to 5.", "higher", ceiling=5)
    def rubric_level(self) -> float | None:
        return mean(answer.rubric_level for answer in self.usable)

    @metric(
        "Passing fixes",
        "The share of the tried patches with which the failing tests pass. That does not prove "
        "the cause.",
        "higher",
        gated=True,
    )
    def fix_share(self) -> float | None:
        return mean(answer.fix_passed for answer in self.given)

    @metric("Always fixed", "Whether every tried patch passes.", "higher", yes_or_no=True)
    def fix_always(self) -> bool | None:
        return None if self.fix_share is None else self.fix_share == 1

    @metric("Ever fixed", "Whether at least one tried patch passes.", "higher", yes_or_no=True)
    def fix_ever(self) -> bool | None:
        return None if self.fix_share is None else self.fix_share > 0

    @value()
    def patches(self) -> dict[str, int]:
        """How many patches `passed`, `failed` or are `untried`."""
        words = {True: "passed", False: "failed", None: "untried"}
        offered = (one for one in self.given if one.patch or one.fix_passed is not None)
        return count_names(words[answer.fix_passed] for answer in offered)

    @metric(
        "Right category",
        "Whether the commonest category is the true one.",
        "higher",
        yes_or_no=True,
        gated=True,
    )
    def category_correct(self) -> bool | None:
        truth = self.inputs.true_category
        return None if truth is None or self.cause_certainty is None else self.category == truth

    @metric(
        "Right place",
        "Whether the leading place is a true location, or lies inside one.",
        "higher",
        yes_or_no=True,
        gated=True,
    )
    def region_correct(self) -> bool | None:
        return self._region_mark[0]

    @metric(
        "Right cause",
        "Whether the representative hypothesis was confirmed.",
        "higher",
        yes_or_no=True,
        gated=True,
    )
    def cause_correct(self) -> bool | None:
        if verdict_on := self.inputs.verdict_on:
            for answer in self.usable:
                if answer.repeat == self.representative and answer.hypothesis:
                    return verdict_on(answer.hypothesis)
        return None

    @value()
    def judged_on(self) -> str | None:
        """What `correct` is about: the cause, or else the category, the place or both."""
        if self.cause_correct is not None:
            return "cause"
        marks = {"category": self.category_correct, "place": self.region_correct}
        return " and ".join(name for name, mark in marks.items() if mark is not None) or None

    @metric(
        "Vote is right",
        "Right cause where there is a verdict. Otherwise right category and place, as labelled.",
        "higher",
        yes_or_no=True,
    )
    def correct(self) -> bool | None:
        if self.cause_correct is not None:
            return self.cause_correct
        if self.region_incomparable and self.category_correct:
            return None
        known = [mark for mark in (self.category_correct, self.region_correct) if mark is not None]
        return all(known) if known else None

    @metric(
        "One answer is right",
        "How often one answer alone is right, judged as the vote is. An invalid answer is wrong.",
        "higher",
    )
    def single_correct(self) -> float | None:
        if self.correct is None:
            return None
        if self.judged_on == "cause":
            marks = [
                CellSummary([answer], self.inputs).cause_correct for answer in self._with_hypothesis
            ]
            # The representative is labelled first, so a partly labelled cell would be biased.
            return None if None in marks else fsum(map(bool, marks)) / self.answers
        return mean(answer.valid and self._fits_labels(answer) for answer in self.given)

    def _fits_labels(self, answer: Answer) -> bool | None:
        """An answer that gives no category or place is wrong about it."""
        alone = CellSummary([answer], self.inputs)
        if self.category_correct is not None and not alone.category_correct:
            return False
        if self.region_correct is None:
            return True
        return None if alone.region_incomparable else bool(alone.region_correct)

    # What only the gate reads.

    @value(reported=False)
    def shortlist(self) -> list[str]:
        """The regions with most votes, best first."""
        return sorted(self._votes, key=self._votes.__getitem__, reverse=True)[:MOST_PLACES]

    @value(gated=True, reported=False)
    def shortlist_votes(self) -> list[float]:
        """The share of the votes for the first region, the first two, and so on.

        The overloads of one method are counted together.
        """
        ballots = [tuple({*map(region.without_overload, ballot)}) for ballot in self._ballots]
        votes, methods = (
            region.region_votes(ballots),
            [*map(region.without_overload, self.shortlist)],
        )
        lists = ({*methods[:size]} for size in range(1, len(methods) + 1))
        return [float(sum(votes[method] for method in listed) / self.answers) for listed in lists]

    @value(gated=True, reported=False)
    def shortlist_tied(self) -> list[bool]:
        """Whether each region has only as many votes as the next."""
        votes = [*sorted(self._votes.values(), reverse=True), None]
        return [first == second for first, second in pairwise(votes)][:MOST_PLACES]

    @value(gated=True, reported=False)
    def shortlist_correct(self) -> list[bool | None]:
        """Whether the first region is right, one of the first two, and so on."""
        mark = self.inputs.mark_region
        marks = [mark(place)[0] if mark else None for place in self.shortlist]
        return [any_true(marks[:size]) for size in range(1, len(marks) + 1)]

    @value(gated=True, reported=False)
    def place_votes(self) -> float | None:
        return self.shortlist_votes[0] if self.region else self.region_consensus

    @value(gated=True, reported=False)
    def place_focus(self) -> float | None:
        """The share of all answers that name a place, divided by the number of places named."""
        if not self._votes:
            return self.region_consensus
        return sum(map(bool, self._ballots)) / self.answers / len(self._votes)

    @value(gated=True, reported=False)
    def outside_tests(self) -> float | None:
        """1 when the leading place is not test code, and otherwise 0."""
        return float(not region.is_in_tests(self.region)) if self.region else self.region_consensus

    @value(gated=True, reported=False)
    def directness(self) -> float | None:
        """The mean over all answers: 1 for a hypothesis, and a quarter less for each hedge."""
        weights = [_HEDGE_FACTOR**answer.hedges for answer in self._with_hypothesis]
        return fsum(weights) / self.answers if weights else None

    @value(gated=True, reported=False)
    def category_tied(self) -> bool:
        counts = list(self.categories.values())
        return len(counts) > 1 and counts[0] == counts[1]

    @value(gated=True, reported=False)
    def representative_has_hypothesis(self) -> bool:
        return any(one.repeat == self.representative for one in self._with_hypothesis)

    @value(gated=True, reported=False)
    def representative_refuted(self) -> bool:
        return any(one.refuted for one in self.usable if one.repeat == self.representative)

    @value(gated=True, reported=False)
    def category_refuted(self) -> bool:
        """Every answer in the commonest category is refuted."""
        refuted = [answer.refuted for answer in self.usable if answer.category == self.category]
        return bool(refuted) and all(refuted)

    labelled_on = Value[list[str]](gated=True, reported=False)
    """Which of `cause`, `category` and `place` someone has labelled, or tried to."""
    verdict_by_model = Value[bool](gated=True, reported=False)
    """The verdict on the representative hypothesis is a model's."""
    bug_keys = Value[list[str]](gated=True, reported=False)
    """Crashes that share any of these are one bug."""
    has_code = Value[bool](gated=True, reported=False)

    # Usage, and the counts behind the report's notes.

    @value()
    def runs(self) -> dict[str, int]:
        return count_names(answer.run_outcome for answer in self.usable)

    input_tokens = Value[float | None]()
    output_tokens = Value[float | None]()
    cost = Value[float | None](gated=True)
    latency_s = Value[float | None]()
    model_versions = Value[list[str]](gated=True)
    hosts = Value[list[str]]()
    cached_replies = Value[int]()
    trimmed = Value[str | None]()
    evidence_enumerated = Value[bool]()
    text_unread = Value[bool]()
    unlisted_truth = Value[str | None]()
    unread_judgements = Value[int]()
    read_from_text = Value[int]()
    without_check = Value[int]()
    unchecked_quotes = Value[int]()
    invalid_prose = Value[int]()

    @value(gated=True)
    def region_incomparable(self) -> str | None:
        """Why the region could not be compared with its label, which leaves it unmarked."""
        return self._region_mark[1]


KEYS = declared_values(CellSummary)
"""Every value that a summary stores, including the metrics."""
METRICS = {key: declared.metric for key, declared in KEYS.items() if declared.metric}
CATEGORY_KAPPA = Metric(
    "category_kappa",
    "Category kappa",
    "Agreement on the category beyond the setup's habit of naming one: 0 is habit or chance "
    "alone, 1 is full agreement.",
    "higher",
)
"""Measured over a whole setup, so it is not in `METRICS`."""
HEADLINE_METRICS = ("entropy", "jaccard", "falsifiability", "region_consensus")


def count_names(names: Iterable[str | None]) -> dict[str, int]:
    """The commonest name comes first. Ties keep their order of appearance."""
    return dict(Counter(str(name) for name in names if name is not None).most_common())


def _lines(citations: Sequence[Citation]) -> set[str]:
    return {line for citation in citations for line in citation.units or (citation.quote,)}
