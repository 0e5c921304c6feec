"""How far people agree, where more than one has labelled a crash, and how far a model does."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.answers.index import SampleIndex
from evaluator.crashes.sample import Sample
from evaluator.results.labels import comparable_pairs, labels_agree, question_of
from evaluator.store.database import Database
from evaluator.store.labels import Label, all_labels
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
    model_compared: int = 0
    """A model's verdicts, confirmed or refuted, on hypotheses that a person has settled too."""
    model_wrongly_confirmed: int = 0
    model_wrongly_refuted: int = 0


def labeller_agreement(database: Database) -> LabellerAgreement:
    by_crash: dict[str, list[Label]] = defaultdict(list)
    for label in all_labels(database):
        by_crash[label.crash_key].append(label)
    every_pair = [pair for labels in by_crash.values() for pair in comparable_pairs(labels)]
    pairs = [(a, b) for a, b in every_pair if a.by_person and b.by_person]
    model_against_person = Counter(
        (model.confirmed, person.confirmed)
        for pair in every_pair
        for model, person in (pair, pair[::-1])
        if model.by_model and person.by_person and None not in (model.confirmed, person.confirmed)
    )
    crashes = {first.crash_key for first, _ in pairs}
    differing = [a for a, b in pairs if not labels_agree(a, b, _index(database, a))]
    disputed = {one.crash_key: one.sample_id for one in differing if not one.hypothesis}
    answers = {(label.crash_key, question_of(label)) for label in differing if label.hypothesis}
    categories = [(a.category, b.category) for a, b in pairs if a.category and b.category]
    return LabellerAgreement(
        len(crashes),
        tuple(sorted(disputed.values())),
        len(answers),
        1 - len({one.crash_key for one in differing}) / len(crashes) if crashes else None,
        kappa(categories),
        model_against_person.total(),
        model_against_person[True, False],
        model_against_person[False, True],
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
