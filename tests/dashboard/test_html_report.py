from evaluator.metrics.summary import METRICS
from evaluator.reporting.charts.frame import Palette, setup_labels
from evaluator.reporting.overview import overview_text
from evaluator.reporting.panels import depth_panels
from evaluator.reporting.tables import merge_shared_notes
from evaluator.results.setup import SetupSummary, estimate
from evaluator.setups.setup import Setup


def summary(name, **values):
    metrics = {key: estimate(metric, values.get(key, []), 20) for key, metric in METRICS.items()}
    return SetupSummary(name, name, metrics, cells=20)


def test_the_file_holds_the_reports_figures_and_marks_an_uncertified_policy(
    labelled, driftgate, tmp_path
):
    policy, page = tmp_path / "policy.json", tmp_path / "out" / "report.html"
    driftgate("calibrate", "--setup", "alpha", "--threshold", 0.6, "--out", policy)
    alpha, _ = driftgate("report", "--html", page, "--policy", policy, "--json").json["setups"]
    written, entropy = page.read_text(encoding="utf-8"), alpha["entropy"]
    assert f"{entropy['mean']:.2f}<small>{entropy['low']:.2f} to {entropy['high']:.2f}" in written
    assert "Uncertified policy: the threshold 0.6 has no guarantee here" in written


def test_the_file_is_written_when_a_requirement_fails(labelled, driftgate, tmp_path):
    assert driftgate("report", "--html", tmp_path / "r.html", "--require", "entropy<=0").status == 1
    assert (tmp_path / "r.html").is_file()


def test_it_never_replaces_the_database(labelled, driftgate):
    assert driftgate("report", "--html", labelled.database).status == 2
    assert driftgate("report").status == 0


def test_a_lead_is_called_clear_only_when_the_intervals_are_apart():
    steady = summary("steady", cause_certainty=[0.9, 1.0] * 10)
    close = summary("close", cause_certainty=[0.8, 1.0] * 10)
    loose = summary("loose", cause_certainty=[0.2, 0.3] * 10, region_correct=[1, 0] * 10)
    assert overview_text([loose, steady]).startswith("steady is steadiest: 95%")
    assert overview_text([loose, steady]).endswith(
        "loose has the right place on 10 of 20 labelled."
    )
    assert overview_text([close, steady]).startswith("steady is steadiest, though not clearly")
    loose.cells = 10
    assert overview_text([loose, steady]).endswith("so compare them in pairs.")
    assert "in a tie" in overview_text([steady, steady])


def test_run_outcomes_get_a_chart_only_when_steps_were_run():
    one, palette = summary("m"), Palette.of([Setup(name="m", model="m")])
    assert depth_panels([one], palette) == []
    one.runs = {"discriminates": 1, "error": 3}
    [panel] = depth_panels([one], palette)
    assert list(panel.key) == ["tells the crash from its fix", "did not run"]
    assert [bar.x for bar in panel.figure.data] == [(0.25,), (0.75,)]


def test_twelve_setups_with_long_names_can_be_told_apart():
    names = [
        f"router/a-very-long-organisation/family-{size}-instruct-2026-preview {arm} T=0.{t}"
        for size in ("8B", "70B", "405B")
        for arm in ("skeleton", "be-consistent")
        for t in (2, 7)
    ]
    assert len(set(Palette.of([Setup(name=n, model=n) for n in names]).setups.values())) == 12
    assert len(set(setup_labels(names, 28, 2))) == len(set(setup_labels(names, 10, 4))) == 12


def test_a_category_keeps_its_colour_beside_another_list():
    usual = Setup(name="a", model="a")
    own = Setup(name="b", model="b", categories={"network": "", "type_misuse": ""})
    alone, mixed = Palette.of([usual]).categories, Palette.of([own, usual]).categories
    assert alone.items() < mixed.items()
    assert len(set(mixed.values())) == len(mixed)


def test_notes_that_differ_in_their_figures_alone_are_said_once():
    notes = {
        "a": ["Read 1,200 of 2,000 answers, by MiniLM-L6, in 5 cells.", "Only a."],
        "b": ["Read 7 of 9 answers, by MiniLM-L6, in 5 cells."],
    }
    both, own = merge_shared_notes(
        notes, Palette.of([Setup(name=name, model=name) for name in notes])
    )
    assert [setup.text for setup in both.setups] == ["a", "b"]
    assert [piece for piece in both.notes[0] if piece[1:]] == [("1,200 of 2,000", "7 of 9")]
    assert ([setup.text for setup in own.setups], own.notes) == (["a"], [[("Only a.",)]])
