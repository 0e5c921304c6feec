import pytest

from evaluator.calibration.calibrate import Tally, calibrate, certified_threshold
from evaluator.calibration.certify import Target
from evaluator.calibration.labelled import Selection, load_calibration_data
from evaluator.calibration.replay import Look, Replay
from evaluator.calibration.verdicts import CellVerdict, cell_verdicts
from evaluator.common.clock import now
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Truth
from evaluator.exchange.decisions import add_decision
from evaluator.gate.gate import Gate
from evaluator.gate.policy import Observed
from evaluator.gate.rule import Forecast
from evaluator.gate.score import Claim
from evaluator.store.labels import Label, add_label
from evaluator.store.plan import plan_sweep
from tests.support.gate import SCRIPTED, TRUTH, cells, policy_for, reply, rival, store_cells

STEADY = [reply()] * 5
ASTRAY = [rival(confidence=0.9)] * 3 + [reply(confidence=0.9)] * 2
CATEGORY_ONLY, PLACE_ONLY = Truth(category=TRUTH.category), Truth(locations=TRUTH.locations)
PLACES = [{"locations": ["cart.js:14"]}] * 3


def data_of(database, *groups, **options):
    return load_calibration_data(database, store_cells(database, cells(*groups)), **options)


def rung_of(database, *groups, **options):
    return data_of(database, *groups, **options).rungs[0]


def label(database, sample, author, **values):
    add_label(database, Label(sample.crash_key, sample.id, author, now(), **values))


def tally_json(threshold, shown, wrong, auroc, answers=5):
    return {
        "labelled": 20,
        "threshold": threshold,
        "shown": shown,
        "wrong": wrong,
        "coverage": shown / 20,
        "error": wrong / shown if shown else None,
        "auroc": auroc,
        "answers_per_verdict": answers,
        "cost_per_verdict": None,
        "mean_places": 1 if threshold else None,
    }


def test_every_figure_of_a_small_calibration(database):
    groups = (12, STEADY, TRUTH), (8, ASTRAY, TRUTH)
    calibration = calibrate(data_of(database, *groups, claim=Claim.BOTH, ask_all=True), Target(0.2))
    document = calibration.as_json()
    [rung] = document.pop("rungs")
    assert rung.items() <= document.items()
    top, bottom = document.pop("curve")
    assert document == {
        "sweep": "s",
        "setup": "m",
        "certified": True,
        "max_error": 0.2,
        "confidence": 0.9,
        **tally_json(1.0, 12, 0, 1.0),
        "repeats": 5,
        "weights": {"cause_certainty": 3, "jaccard": 1, "region_consensus": 3},
        "stopping": {"looks": [5], "shows_from": 5, "drift": 0.2, "margin": 0.25},
        "stories": {"floor": 0, "reader": None},
        "claim": "both",
        "wrong_means": "the commonest category or the place with most votes is not the true one",
        "left_out": {},
        "selection": None,
        "lowest_certifiable_error": None,
        "bugs": 20,
        "verdict": "show",
        "places": 1,
        "look": 1,
        "unlabelled": 0,
        "unjudged": 0,
        "alternatives": {
            "ask_all": None,
            "no_gate": tally_json(None, 20, 8, None),
            "self_reported_confidence": tally_json(None, 0, 0, 0.0),
            "self_reported_confidence_same_coverage": tally_json(None, 12, 8, 0.0),
            "default_rule": tally_json(None, 12, 0, None),
        },
        "by_repeats": [
            # The first three answers agree on the wrong cause.
            {"repeats": 3, **tally_json(None, 0, 0, 0.5, None)},
            {"repeats": 5, **tally_json(1.0, 12, 0, 1.0)},
        ],
    }
    assert top == pytest.approx(
        {"threshold": 1, "shown": 12, "wrong": 0, "coverage": 0.6, "error": 0}
        | {"bound": 1 - 0.1 ** (1 / 12)}
    )
    assert (bottom["threshold"], bottom["wrong"], bottom["error"]) == (0.57, 8, 0.4)
    policy = calibration.policy
    assert (policy.summary().max_error, policy.summary().confidence) == (0.2, 0.9)
    [stored] = policy.rungs
    assert (stored.threshold, policy.repeats, stored.weights) == (1, 5, document["weights"])
    assert (policy.sweep, stored.observed) == ("s", Observed(labelled=20, shown=12, wrong=0))
    assert calibration.lead.shown_ids == {f"s{number:03}" for number in range(12)}
    replay = calibration.lead.data.replay
    assert (replay.scored[-1], replay.max_show_thresholds[-1]) == ((round(4 / 7, 9), True), 0.57)


def test_the_policy_names_the_versions_that_answered(database):
    origin = {"provenance": {"model_version": "x-1"}}
    stored = store_cells(database, cells((1, STEADY, TRUTH)), driftgate=origin)
    policy = calibrate(load_calibration_data(database, stored), Target(0.2)).policy
    assert policy.conditions.model_versions == ("x-1",)


def test_self_reported_confidence_is_certified_by_the_same_test(database):
    doubtful = [rival(confidence=0.2)] * 2
    data = data_of(database, (12, STEADY[:2], TRUTH), (7, doubtful, TRUTH), (1, ["?"] * 2, TRUTH))
    others = calibrate(data, Target(0.2)).lead.alternatives
    assert others["self_reported_confidence"] == Tally(20, 12, 0, 0.7, 1.0, answers_per_verdict=2)
    assert not {"self_reported_confidence_same_coverage", "default_rule"} & others.keys()


def test_too_few_labels_give_a_policy_that_shows_nothing(database):
    calibration = calibrate(data_of(database, (10, STEADY, TRUTH)), Target(0.1))
    assert (calibration.policy.certified, calibration.policy.rule.asks) == (False, False)
    assert calibration.as_json()["lowest_certifiable_error"] == 0.21
    assert not calibration.lead.shown_ids
    assert len(calibration.lead.best_certifiable.shown_ids) == 10


def test_with_no_labels_every_rate_is_unknown(database):
    [rung] = calibrate(data_of(database, (2, STEADY, None)), Target(0.1)).rungs
    assert (rung.tally.coverage, rung.tally.error, rung.best_certifiable) == (None, None, None)
    assert (rung.data.claim, rung.data.unlabelled_ids) == ("category", ["s000", "s001"])


def test_a_threshold_by_hand_is_never_certified(database):
    data = data_of(database, (12, STEADY, TRUTH), (2, ASTRAY, TRUTH))
    calibration = calibrate(data, Target(0.2), threshold=0.5)
    [rung] = calibration.rungs
    assert calibration.policy.summary().status == "uncertified"
    assert rung.tally == rung.by_repeats[5] == Tally(14, 14, 2, 0.5, 1.0, 3, mean_places=1)
    assert calibration.as_json()["max_error"] is None
    assert calibrate(data, Target(0.2), threshold=1).policy.rungs[0].certificate is None
    for threshold in (0, 1.1, float("nan")):
        with pytest.raises(InputError, match=f"^a threshold must be .* at most 1: {threshold}$"):
            calibrate(data, Target(0.2), threshold)


def test_places_are_certified_on_the_bugs_that_get_no_cause(database):
    kinds = ("input_validation", "async_handling", "type_misuse", "other", "other")
    same_place = [reply(category=kind) for kind in kinds]
    data = data_of(database, (12, STEADY, TRUTH), (13, same_place, TRUTH), ask_all=True)
    calibration = calibrate(data, Target(0.2))
    assert [(rung.claim, rung.observed) for rung in calibration.policy.rungs] == [
        ("both", Observed(labelled=25, shown=12, wrong=0)),
        ("region", Observed(labelled=13, shown=13, wrong=0)),
    ]
    assert [rung["coverage"] for rung in calibration.as_json()["rungs"]] == [12 / 25, 13 / 25]
    verdicts = cell_verdicts(database, data.bugs.stored.sweep, calibration.policy).values()
    assert [cell.verdict for cell in verdicts] == ["show"] * 12 + ["locate"] * 13


def test_a_list_is_as_short_as_its_certificate_allows(database):
    second_is_right = [{"locations": ["order.js:8"]}] * 2 + PLACES[:1]
    groups = (12, PLACES, TRUTH), (12, second_is_right, TRUTH)
    stored = store_cells(database, cells(*groups))
    listed, alone = (
        calibrate(load_calibration_data(database, stored, places=places), Target(0.2)).lead.tally
        for places in (3, 1)
    )
    assert (listed.shown, listed.wrong, listed.mean_places) == (24, 0, 1.5)
    assert (alone.shown, alone.wrong, alone.mean_places) == (12, 0, 1)


def test_the_search_ends_at_a_threshold_that_fails_between_two_that_add_bugs():
    def crash(scores, right):
        return [Look(Forecast(tuple(scores), scores[-1]), scores, right, 2, 0)]

    # Under 0.7, three lists lose the place that made them right.
    crashes = [crash([0.9], [True])] * 27 + [crash([0.7, 0.9], [False, True])] * 3
    replay = Replay(crashes + [crash([0.5], [True])] * 60)
    assert certified_threshold(replay, Target(0.1)) == 0.9


def test_labels_on_shown_diagnoses_alone_certify_nothing(database):
    data = data_of(database, (12, STEADY, TRUTH), (8, ASTRAY, None), record_look=True)
    calibration = calibrate(data, Target(0.3))
    rung = calibration.lead
    assert not calibration.policy.rule.asks
    assert calibration.as_json()["selection"]["unlabelled"] == 8
    assert (rung.data.selection.measure, rung.data.selection.labelled_mean) == ("score", 1)
    assert rung.best_certifiable is None
    assert all(tally.shown == 0 for tally in rung.by_repeats.values())
    assert rung.alternatives["self_reported_confidence"].shown == 0


def test_unlabelled_crashes_that_could_never_be_shown_raise_no_suspicion(database):
    data = data_of(database, (12, STEADY[:2], TRUTH), (8, ["?"] * 2, None))
    assert calibrate(data, Target(0.2)).policy.certified


def test_complete_cells_count_once_a_bug_and_what_cannot_be_judged_is_wrong(database):
    made = cells((7, STEADY, TRUTH), (1, STEADY, None))
    made[0] = made[0][0], STEADY[:4]
    for place in (1, 2):
        made[place] = made[place][0].changed(fingerprint="one crash"), STEADY
    made[6] = made[6][0].changed(trace=made[5][0].trace), STEADY
    stored = store_cells(database, made)
    label(database, made[3][0], "a", category="other")
    label(database, made[3][0], "b", category="type_misuse")
    label(database, made[4][0], "a", cannot_tell=True)
    data = load_calibration_data(database, stored)
    assert data.bugs.left_out == {"duplicate": 2, "incomplete": 1}
    rung = calibrate(data, Target(0.2)).lead
    assert [crash.wrong for crash in rung.data.labelled.scored] == [False, True, True, False]
    assert (rung.unjudged_ids, rung.data.unlabelled_ids) == (["s003", "s004"], ["s007"])
    assert [len(scored) for scored in rung.data.by_repeats.values()] == [4, 4]


@pytest.mark.parametrize(
    ("with_code", "is_bound", "left_out"), [(1, False, {"with_code": 1}), (2, True, {})]
)
def test_a_policy_is_bound_to_code_when_most_bugs_have_it(database, with_code, is_bound, left_out):
    made = cells((4, PLACES, TRUTH))
    for number in range(with_code):
        made[number] = made[number][0].changed(sources={"cart.js": "let total;"}), PLACES
    bugs = load_calibration_data(database, store_cells(database, made)).bugs
    assert (bugs.conditions.code, bugs.left_out) == (is_bound, left_out)
    assert len(bugs.cells) == 4 - len(left_out)


def test_an_unfinished_cell_is_left_out_though_it_has_enough_answers(database):
    stored = store_cells(database, cells((2, STEADY, TRUTH)))
    database.execute("UPDATE cells SET planned = 9, revision = revision + 1 WHERE id = 1")
    assert load_calibration_data(database, stored, repeats=3).bugs.left_out == {"incomplete": 1}
    database.execute("UPDATE cells SET planned = 9, revision = revision + 1")
    with pytest.raises(InputError, match=r"^m has no complete cell yet; finish its sweep first$"):
        load_calibration_data(database, stored)


def test_a_labelled_crash_with_nothing_to_show_is_wrong_and_never_shown(database):
    data = data_of(database, (2, PLACES, TRUTH), (1, [{"hypothesis": "h"}] * 3, TRUTH))
    assert data.rungs[0].labelled.scored == [(1, False), (1, False), (0, True)]
    others = calibrate(data, Target(0.2), threshold=1).lead.alternatives
    assert others.keys() == {"ask_all", "no_gate"}


def test_fewer_repeats_are_scored_and_judged_on_their_own(database):
    turning = [reply(), reply(), rival(), rival(), rival()]
    assert rung_of(database, (1, turning, TRUTH), repeats=2).labelled.scored == [(1, False)]


@pytest.mark.parametrize(
    ("groups", "claims"),
    [
        ([(9, STEADY, TRUTH), (1, STEADY, CATEGORY_ONLY)], ["both", "region"]),
        ([(8, STEADY, TRUTH), (2, STEADY, CATEGORY_ONLY)], ["category", "region"]),
        ([(1, STEADY, CATEGORY_ONLY), (2, STEADY, PLACE_ONLY)], ["category", "region"]),
        ([(1, PLACES, TRUTH)], ["region"]),
        ([(1, PLACES, None)], ["region"]),
    ],
)
def test_the_claims_are_the_most_that_the_labels_can_judge(database, groups, claims):
    assert [rung.claim for rung in data_of(database, *groups).rungs] == claims


def test_verdicts_on_hypotheses_can_be_certified_on(database):
    made = cells((2, STEADY, TRUTH))
    stored = store_cells(database, made)
    for (sample, _), confirmed in zip(made, (True, False), strict=True):
        label(database, sample, "a", hypothesis="The item has no sku.", confirmed=confirmed)
    data = load_calibration_data(database, stored).rungs[0]
    assert (data.claim, data.labelled.scored) == ("hypothesis", [(1, False), (1, True)])
    [by_place] = load_calibration_data(database, stored, claim=Claim.REGION).rungs
    assert by_place.labelled.scored == [(1, False)] * 2


@pytest.mark.parametrize(
    ("answers", "options", "message"),
    [
        (STEADY, {"repeats": 1}, "agreement takes at least 2 answers a crash, not 1"),
        (STEADY, {"repeats": 6}, "m has at most 5 answers a crash; extend its sweep with -n 6"),
        (
            PLACES,
            {"claim": Claim.BOTH},
            "the answers cannot be judged by both; choose from region",
        ),
        (
            ["?"] * 5,
            {},
            "the answers of m have no agreement to measure: too few are valid, or they give no "
            "category, evidence or location",
        ),
    ],
)
def test_what_cannot_be_calibrated_is_refused(database, answers, options, message):
    with pytest.raises(InputError) as raised:
        data_of(database, (1, answers, TRUTH), **options)
    assert str(raised.value) == message


def test_two_answers_in_one_reply_are_refused(database):
    stored = store_cells(database, cells((1, STEADY, TRUTH)), arm="two-in-one")
    with pytest.raises(InputError, match=r"several answers in one reply.*; calibrate another arm$"):
        load_calibration_data(database, stored)


def test_replay_gives_the_verdicts_that_calibration_counted(database, caplog):
    caplog.set_level("INFO", "evaluator")
    made = cells((1, STEADY + [rival()] * 6, TRUTH), (1, ASTRAY, TRUTH), (1, STEADY, None))
    stored = store_cells(database, made)
    store_cells(database, made, model="other")
    policy = calibrate(load_calibration_data(database, stored), Target(0.2), 0.7).policy
    assert [*cell_verdicts(database, stored.sweep, policy).values()] == [
        CellVerdict("show", 3, ("cart.js:totalFor",), 1, True),
        CellVerdict("show", 3, ("order.js:checkout",), 1, False),
        CellVerdict("show", 3, ("cart.js:totalFor",), 1, None),
    ]
    assert policy.rungs[0].observed == Observed(labelled=2, shown=2, wrong=1)
    data = load_calibration_data(database, stored, ask_all=True)
    verdicts = cell_verdicts(database, stored.sweep, calibrate(data, Target(0.2), 0.7).policy)
    assert [(v.verdict, v.answers_used, v.verdict_correct) for v in verdicts.values()] == [
        ("show", 5, True),
        ("uncertain", 5, None),
        ("show", 5, None),
    ]
    assert caplog.messages[:1] == ["No verdicts for other: the policy is another setup's."]


def test_replay_finds_the_swept_setup_with_the_same_prompt(database, caplog):
    caplog.set_level("INFO", "evaluator")
    far = SCRIPTED.model_copy(update={"name": "far", "version": "2", "max_tokens": 9})
    setups = [far, SCRIPTED.model_copy(update={"name": "reworded"}), SCRIPTED]
    policy, [(sample, _)] = policy_for(), cells((1, [], None))
    prompts = {"far": "", "reworded": "", "scripted": policy.setup.prompt}
    sweep = plan_sweep(database, "s", [sample], setups, 10, instructions=prompts)
    assert cell_verdicts(database, sweep, policy) == {3: CellVerdict("uncertain", 0, (), 0, None)}
    assert caplog.messages == ["No verdicts for far, reworded: the policy is another setup's."]
    sweep = plan_sweep(database, "t", [sample], setups[:2], 10, instructions=prompts)
    with pytest.raises(InputError, match=r"For reworded, the prompt's wording differs$"):
        cell_verdicts(database, sweep, policy)


def test_replay_refuses_a_sweep_of_other_setups(database):
    made = cells((1, STEADY, TRUTH))
    data = load_calibration_data(database, store_cells(database, made))
    other = store_cells(database, made, name="t", model="near", arm="no-counter")
    with pytest.raises(InputError) as raised:
        cell_verdicts(database, other.sweep, calibrate(data, Target(0.2)).policy)
    assert str(raised.value) == (
        "the policy was made for the setup m and holds for no setup of the sweep t. "
        f"For {other.name}, its model is near, not m; its arm is no-counter, not skeleton"
    )


@pytest.mark.parametrize(
    ("labelled_shown", "labelled_uncertain", "suspected"),
    [(6, 0, True), (5, 0, False), (3, 9, False)],
)
def test_a_sweep_made_of_shown_diagnoses_certifies_nothing(
    database, labelled_shown, labelled_uncertain, suspected
):
    made = cells((12, STEADY[:2], TRUTH), (10, [], None))
    verdicts = [True] * labelled_shown + [False] * labelled_uncertain
    decided = [*zip(made, verdicts, strict=False), *((cell, False) for cell in made[12:])]
    for (sample, _), shown in decided:
        add_decision(database, Gate().decide(sample, STEADY if shown else []))
    data = load_calibration_data(database, store_cells(database, made[:12]))
    assert calibrate(data, Target(0.2)).policy.certified is not suspected
    if suspected:
        selection = data.rungs[0].selection
        assert selection == Selection("shown", 1, 0, 10, selection.p_value)
