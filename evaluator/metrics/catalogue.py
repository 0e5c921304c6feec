"""Every numeric metric of a cell, with the words that explain it wherever it appears."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Metric:
    key: str
    title: str
    explanation: str
    better: Literal["lower", "higher"] | None
    ceiling: float | None = 1.0
    """No metric is negative. Entropy's ceiling depends on the categories and the repeats."""
    yes_or_no: bool = False


_ALL = (
    Metric(
        "entropy",
        "Category entropy",
        "How much the root-cause category varies, in bits: 0 is one cause every time, "
        "1 is a coin toss between two.",
        "lower",
        ceiling=None,
    ),
    Metric(
        "entropy_corrected",
        "Corrected entropy",
        "Category entropy without the low bias of a small cell. Use it across different repeats.",
        "lower",
        ceiling=None,
    ),
    Metric(
        "meaning_entropy",
        "Meaning entropy",
        "Entropy of the hypotheses grouped by meaning, since two causes can share a category.",
        "lower",
        ceiling=None,
    ),
    Metric(
        "cause_certainty",
        "Cause certainty",
        "The share of all answers, invalid ones included, that name the commonest category.",
        "higher",
    ),
    Metric(
        "jaccard",
        "Evidence overlap",
        "The Jaccard overlap of the lines that two answers cite: 1 is the same lines, 0 is none.",
        "higher",
    ),
    Metric(
        "jaccard_chance",
        "Overlap by chance",
        "The overlap expected from citing as many lines at random.",
        None,
    ),
    Metric(
        "grounded_share",
        "Grounded quotes",
        "The share of evidence quotes that really stand in the crash or its sources.",
        "higher",
    ),
    Metric(
        "falsifiability",
        "Falsifiability",
        "Whether the verification step could prove the hypothesis wrong: 0 observes nothing, "
        "1 observes this crash and says which result refutes it.",
        "higher",
    ),
    Metric(
        "weak_share",
        "Weak steps",
        "The share of verification steps that observe nothing of this crash.",
        "lower",
    ),
    Metric(
        "region_consensus",
        "Region consensus",
        "The leading place's share of the votes. Each answer has one vote, split evenly among the "
        "places that it names.",
        "higher",
    ),
    Metric("valid_share", "Valid answers", "The share of answers that can be read.", "higher"),
    Metric("confidence", "Own confidence", "What the model reports of itself.", None),
    Metric(
        "counter_empty_share",
        "Empty counter-evidence",
        "The share of answers that give no counter-evidence.",
        None,
    ),
    Metric(
        "counter_repeats_share",
        "Repeated counter-evidence",
        "The share of answers whose counter-evidence only repeats their evidence.",
        None,
    ),
    Metric(
        "label_disagreement",
        "Label disagrees with text",
        "How often the model's own category differs from the one read from its hypothesis.",
        None,
    ),
    Metric(
        "discriminating_share",
        "Discriminating steps",
        "Of the steps that were run, the share that tell the crash from its fix.",
        "higher",
    ),
    Metric(
        "run_agreement",
        "Static score agrees with run",
        "Of the steps that were run, the share that score 0.5 or more just when they discriminate.",
        None,
    ),
    Metric("rubric_score", "Rubric score", "Points on the sample's rubric.", "higher", 100),
    Metric("rubric_level", "Rubric level", "Debugging depth, from 0 to 5.", "higher", 5),
    Metric(
        "category_correct",
        "Right category",
        "Whether the commonest category is the true one.",
        "higher",
        yes_or_no=True,
    ),
    Metric(
        "region_correct",
        "Right region",
        "Whether the leading place is a true location, or lies inside one.",
        "higher",
        yes_or_no=True,
    ),
    Metric(
        "correct",
        "Accuracy",
        "A person's verdict on the typical hypothesis; else whether category and region are right.",
        "higher",
        yes_or_no=True,
    ),
)

METRICS = {metric.key: metric for metric in _ALL}
CATEGORY_KAPPA = Metric(
    "category_kappa",
    "Category kappa",
    "Agreement on the category beyond the setup's habit of naming one: 0 is habit or chance "
    "alone, 1 is full agreement.",
    "higher",
)
"""Of a whole setup. No cell has one."""
HEADLINE_METRICS = ("entropy", "jaccard", "falsifiability", "region_consensus")
