import pytest

from evaluator.metrics.agreement import Cutoffs
from evaluator.metrics.summary import CellSummary, MetricInputs


def pattern(valid, certainty, jaccard, consensus, story=None, *, cutoffs):
    return CellSummary(
        inputs=MetricInputs(cutoffs=cutoffs),
        valid=valid,
        cause_certainty=certainty,
        jaccard=jaccard,
        region_consensus=consensus,
        region_named=None,
        story_agreement=story,
    ).pattern


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        ((1, 0.1, None, 0.1), "insufficient"),
        ((2, 0.8, 0.61, 0.0), "stable"),
        ((2, 1.0, 1.0, 1.0, 0.55), "stable"),
        ((2, 1.0, 1.0, 1.0, 0.54), "region_only"),
        ((10, 0.8, 0.6, 1.0), "surface"),
        ((10, 0.79, 1.0, 0.8), "region_only"),
        ((10, 0.79, 1.0, 0.79), "scattered"),
        ((10, 0.5, 1.0, None), "scattered"),
        ((10, None, 1.0, 1.0), None),
        ((10, 1.0, None, 1.0), None),
    ],
)
def test_each_pattern_at_its_edge(figures, expected):
    assert pattern(*figures, cutoffs=Cutoffs()) == expected


def test_the_cut_offs_are_settings():
    cell = (10, 0.7, 0.5, 0.7)
    assert pattern(*cell, cutoffs=Cutoffs()) == "scattered"
    assert pattern(*cell, cutoffs=Cutoffs(consensus=0.7)) == "region_only"
    assert pattern(*cell, cutoffs=Cutoffs(certainty=0.7)) == "surface"
    assert pattern(*cell, cutoffs=Cutoffs(certainty=0.7, jaccard=0.4)) == "stable"
