from evaluator.metrics.summary import METRICS
from evaluator.reporting.overview import overview_text
from evaluator.results.setup import SetupSummary, estimate


def summary(name, **values):
    metrics = {key: estimate(metric, values.get(key, []), 20) for key, metric in METRICS.items()}
    return SetupSummary(name, name, metrics, cells=20)


def test_a_setup_that_is_behind_on_another_measure_is_not_called_steadiest():
    sure = summary("sure", cause_certainty=[0.9] * 20, jaccard=[0.2] * 20)
    citing = summary("citing", cause_certainty=[0.5] * 20, jaccard=[0.8] * 20)
    assert overview_text([sure, citing]).startswith(
        "No setup is steadiest on every measure: sure leads on cause certainty, but not on "
        "evidence overlap."
    )


def test_the_setup_whose_patches_pass_most_is_named():
    good, poor = summary("good", fix_share=[1] * 20), summary("poor", fix_share=[0.25] * 20)
    assert overview_text([poor, good]).endswith("good's patches pass the tests most often: 100%.")
