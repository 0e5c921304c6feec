import pytest

from evaluator.answers.answer import Likeness
from evaluator.metrics.stories import (
    find_stories,
    group_stories,
    story_agreement,
    why_uncompared,
    with_story_categories,
)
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
    assert [(one.cause, one.repeats, one.count, one.check) for one in find_stories(answers)] == [
        ("b", (2, 4, 6), 3, "check 4"),
        ("a", (1, 5), 2, "check 1"),
    ]


def test_stories_that_were_not_compared_are_unknown():
    assert find_stories(cell({"hypothesis": "a"}, {"hypothesis": "b"})) is None
    assert find_stories(cell(None, None)) == []


def categorised(stories, categories):
    """A capital letter is a category that the model stated, and a dash is none."""
    answers = told(stories)
    for answer, name in zip(answers, categories, strict=True):
        answer.stated_category = name.lower() if name.isupper() else None
        answer.text_category = name if name.islower() else None
    return answers


def letters_of(answers):
    return "".join(answer.category or "-" for answer in answers)


@pytest.mark.parametrize(
    ("stories", "read", "shared"),
    [
        ("aaa", "xyy", "yyy"),
        ("aaa", "xyz", "xxx"),
        ("aaa", "--x", "xxx"),
        ("a.a", "x-y", "x-x"),
        ("abc", "xyz", "xyz"),
        ("aabab", "xyzy-", "yyzyz"),
        ("aab", "xy-", "xx-"),
        ("aaa", "XYY", "xyy"),
        ("aaaa", "XYYz", "xyyy"),
    ],
)
def test_one_story_has_one_category_unless_the_model_stated_it(stories, read, shared):
    answers = categorised(stories, read)
    assert letters_of(with_story_categories(answers)) == shared
    assert letters_of(answers) == read.lower()


def test_later_answers_leave_no_mark_on_the_categories_of_the_first():
    answers = with_story_categories(categorised("aaaaa", "xxyyy"))
    assert letters_of(answers) == "yyyyy"
    assert letters_of(with_story_categories(answers[:2])) == "xx"
    assert letters_of(with_story_categories(answers[:3])) == "xxx"


def test_answers_that_are_more_likely_apart_keep_their_categories():
    answers = compared([0.45], [1, 0.45], [0.45, 1, 0.45])
    for answer, category in zip(answers, "xyxy", strict=True):
        answer.stated_category, answer.text_category = None, category
    assert group_stories(answers) == [[1, 2, 3, 4]]
    assert letters_of(with_story_categories(answers)) == "xyxy"


def test_categories_stay_apart_while_the_stories_are_unknown():
    answers = categorised("aaa", "xyy")
    answers[2].likeness = None
    assert letters_of(with_story_categories(answers)) == "xyy"


def compared(*earlier):
    """One answer, then one for each list of its chances of telling the earlier ones' stories."""
    answers = cell(*[{"hypothesis": "a cause"}] * (1 + len(earlier)))
    for answer, chances in zip(answers, [(), *earlier], strict=True):
        answer.likeness = Likeness("a test", dict(enumerate(chances, start=1)))
    return answers


@pytest.mark.parametrize(("chance", "groups"), [(0.56, [[1, 2]]), (0.54, [[1], [2]])])
def test_two_answers_tell_one_story_unless_they_are_rivals(chance, groups):
    answers = compared([chance])
    assert (story_agreement(answers), group_stories(answers)) == (chance, groups)


def test_one_unread_hypothesis_leaves_the_cell_unknown_and_says_why():
    answers = compared([1], [1, 1])
    answers[2].likeness = None
    assert (story_agreement(answers), group_stories(answers)) == (None, None)
    assert why_uncompared(answers) == "they were not read in time"


@pytest.mark.parametrize(
    ("chances", "groups"),
    [
        (([1], [0.4, 0.4], [1, 1, 0.4]), [[1, 2, 3, 4]]),
        (([0.6], [0.2, 0.2]), [[1], [2], [3]]),
        (([0.85], [0, 0], [0, 0, 0]), [[1, 2], [3], [4]]),
        (([1], [1, 1], [1, 1, 1], [1, 1, 1, 1], [0.15] * 5), [[1, 2, 3, 4, 5], [6]]),
    ],
    ids=["doubt among friends", "doubt among rivals", "a sure pair", "a sure stranger"],
)
def test_the_cell_s_agreement_settles_doubtful_pairs_but_not_sure_ones(chances, groups):
    assert group_stories(compared(*chances)) == groups


def test_in_a_large_cell_later_answers_join_the_nearest_story_or_start_their_own():
    first_three = [1], [0, 0]
    later = [0, 0, 1], [0.85, 0.85, 0.95], [1, 0, 0], [0, 0, 0]
    assert group_stories(compared(*first_three, *later)) == [[3, 4, 5], [1, 2], [6], [7]]
