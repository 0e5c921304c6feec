from evaluator.depth.trial import Visit, differ

HELD, FAILED = Visit(""), Visit("", failed=True)


def test_an_assertion_that_changes_its_mind_between_rounds_shows_nothing():
    assert differ([([FAILED], [HELD])] * 2)
    assert not differ([([FAILED], [HELD]), ([HELD], [FAILED])])


def test_an_assertion_that_fails_on_both_at_different_visits_is_the_same():
    assert not differ([([HELD, FAILED], [FAILED, HELD])])


def test_a_steady_number_counts_and_a_drifting_one_does_not():
    assert differ([([Visit("0")], [Visit("2")])] * 2)
    assert not differ([([Visit("0")], [Visit("2")]), ([Visit("3")], [Visit("4")])])
