"""How far people agree, where more than one has labelled a crash."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from evaluator.answers.index import SampleIndex
from evaluator.crashes.sample import Sample
from evaluator.results.labels import labels_agree
from evaluator.store.database import Database
from evaluator.store.labels import SAMPLE_FILE, Label, all_labels, hypothesis_key
from evaluator.store.samples import load_sample


@dataclass(frozen=True, slots=True)
class LabellerAgreement:
    labelled_twice: int
    """Crashes on which two people or more answered the same question."""
    disputed: tuple[str, ...]
    """The sample ids of those whose truth they differ on."""
    disputed_answers: int
    """Hypotheses whose verdict they differ on."""
    agreement: float | None
    category_kappa: float | None
    """Agreement on the category beyond chance."""


def labeller_agreement(database: Database) -> LabellerAgreement:
    questions: dict[tuple[str, str], list[Label]] = defaultdict(list)
    for label in all_labels(database):
        if label.author != SAMPLE_FILE:
            questions[label.crash_key, hypothesis_key(label.hypothesis or "")].append(label)
    pairs = [pair for given in questions.values() for pair in combinations(given, 2)]
    crashes = {first.crash_key for first, _ in pairs}
    differing = [a for a, b in pairs if not labels_agree(a, b, _index(database, a))]
    disputed = {one.crash_key: one.sample_id for one in differing if not one.hypothesis}
    answers = {
        (one.crash_key, hypothesis_key(one.hypothesis)) for one in differing if one.hypothesis
    }
    categories = [(a.category, b.category) for a, b in pairs if a.category and b.category]
    return LabellerAgreement(
        len(crashes),
        tuple(sorted(disputed.values())),
        len(answers),
        1 - len({one.crash_key for one in differing}) / len(crashes) if crashes else None,
        kappa(categories),
    )


def kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Fleiss' kappa for two labels a crash, which does not need the same two people throughout.

    None when fewer than two categories were used, since chance then explains everything.
    """
    counts = Counter(category for pair in pairs for category in pair)
    if len(counts) < 2:
        return None
    by_chance = sum((count / counts.total()) ** 2 for count in counts.values())
    observed = sum(first == second for first, second in pairs) / len(pairs)
    return (observed - by_chance) / (1 - by_chance)


def _index(database: Database, label: Label) -> SampleIndex:
    """Without the crash, locations are compared as they are written."""
    row = database.value("SELECT max(id) FROM samples WHERE crash_key = ?", (label.crash_key,))
    return SampleIndex(load_sample(database, row) if row else Sample(id="unknown", trace="unknown"))
