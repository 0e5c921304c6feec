from evaluator.calibration.labellers import LabellerAgreement, kappa, labeller_agreement
from evaluator.store.labels import SAMPLE_FILE, Label, add_label, own_truth
from tests.support.gate import cells, reply, store_cells


def test_labellers_agree_when_their_labels_can_both_be_right(database):
    made = cells((5, [reply()], None))
    store_cells(database, made)
    assert labeller_agreement(database) == LabellerAgreement(0, (), 0, None, None)
    labels = [
        (0, "a", {"category": "x", "locations": ("cart.js:14",)}),
        (0, "b", {"category": "x", "locations": ("cart.js:totalFor",)}),
        (1, "a", {"category": "x"}),
        (1, "b", {"category": "y"}),
        (2, "a", {"category": "y"}),
        (2, "b", {"locations": ("f",)}),
        (3, "a", {"category": "y"}),
        (3, "b", {"hypothesis": "Another question.", "confirmed": False}),
        (4, "a", {"category": "y"}),
        (4, SAMPLE_FILE, {"category": "x"}),
    ]
    for place, author, values in labels:
        sample = made[place][0]
        add_label(database, Label(sample.crash_key, sample.id, author, "1", **values))
    for author in "ab":
        add_label(database, Label("unswept", "u", author, "1", locations=("f",)))
    assert labeller_agreement(database) == LabellerAgreement(4, ("s001",), 0, 0.75, -1 / 3)


def test_cannot_tell_disagrees_with_another_persons_verdict(database):
    add_label(database, Label("key", "s", "a", "1", hypothesis="h", confirmed=True))
    add_label(database, Label("key", "s", "b", "2", cannot_tell=True))
    assert labeller_agreement(database) == LabellerAgreement(1, ("s",), 0, 0, None)


def test_a_name_is_one_author_however_its_accents_are_encoded(database):
    add_label(database, Label("key", "s", "Zo\u00eb", "1", category="x"))
    database.execute("UPDATE labels SET author = 'Zoe\u0308'")
    add_label(database, Label("key", "s", "Zo\u00eb", "2", category="y"))
    assert labeller_agreement(database).labelled_twice == 0
    assert own_truth(database, "key", "Zoe\u0308").category == "y"


def test_kappa_takes_chance_out():
    assert kappa([("a", "a"), ("b", "b")]) == 1
    assert kappa([("a", "a"), ("a", "b"), ("b", "a"), ("b", "b")]) == 0
    assert kappa([("a", "a")] * 9) is None
