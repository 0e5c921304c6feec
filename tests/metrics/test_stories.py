from evaluator.answers.answer import Likeness
from evaluator.metrics.stories import tell_stories
from tests.support.answers import cell


def told(letters, **fields):
    """One answer for each letter. Equal letters are one story, and a dot is an invalid answer."""
    answers = cell(*(None if one == "." else {"hypothesis": one, **fields} for one in letters))
    valid = [answer for answer in answers if answer.valid]
    for place, answer in enumerate(valid):
        alike = {one.repeat: float(one.hypothesis == answer.hypothesis) for one in valid[:place]}
        answer.likeness = Likeness("a test", alike)
    return answers


def test_each_story_has_its_repeats_and_its_own_strongest_check():
    answers = told("ab.bab")
    for answer, strength in zip(answers, (0.9, 0.2, 0, 0.6, 0.1, 0.3), strict=True):
        answer.verification, answer.falsifiability = f"check {answer.repeat}", strength
    assert [(one.cause, one.repeats, one.count, one.check) for one in tell_stories(answers)] == [
        ("b", (2, 4, 6), 3, "check 4"),
        ("a", (1, 5), 2, "check 1"),
    ]


def test_stories_that_were_not_compared_are_unknown():
    assert tell_stories(cell({"hypothesis": "a"}, {"hypothesis": "b"})) is None
    assert tell_stories(cell(None, None)) == []
