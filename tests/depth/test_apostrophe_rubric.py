"""Model-written answers to the bundled symptom that has no stack."""

import pytest

from benchmarks.text_accuracy import rubric_levels
from evaluator.assistants.kinds import create_assistant
from evaluator.depth.rubric import check_rubric, grade
from evaluator.depth.terms import shown_text
from evaluator.prompts.build import build_prompt
from evaluator.setups.arms import ARMS
from evaluator.setups.setup import Setup
from tests.support.bundled import bundled_sample

EXISTS, QUERY, APOSTROPHE, LITERAL, FILTER, HIGHLIGHTS, GROUPS, SPAN, WRITING = range(9)

STEPS = [
    "The evidence row for review 812 does exist in the database, so this is not a query problem.",
    'The stored quote begins with "It\'s", while the review says "Its".',
    "The code demands an exact substring match, which one character breaks.",
    "So the back end filters the row out.",
    "It responds with an empty highlights array. The front end then has no groups to render.",
    "The fix is to match loosely and return the review's own text. Enforce that on write too.",
]
CHINESE_STEPS = [
    "数据库里确实有812的证据记录，查询本身没有问题。",
    "存储的引文是 It's，而评论原文是 Its，多了一个撇号。",
    "代码要求严格的子串匹配。",
    "所以后端把这条记录过滤掉了。",
    "于是 highlights 为空。前端得到的分组为空，显示空状态。",
    "修复：先归一化再匹配，并返回原文中的片段。写入时也要校验这一点。",
]

PARAPHRASES = {
    EXISTS: [
        "You're right that the row is in the DB.",
        "The database does contain a matching evidence record.",
        "The evidence isn't missing from the table.",
        "db.evidence has an entry with review_id 812.",
        "证据其实存在于数据库中。",
    ],
    QUERY: [
        "No, the query isn't wrong.",
        "The lookup by review_id works and returns the row.",
        "There's nothing wrong with your SQL.",
        "The bug is not in the query.",
        "The row is fetched correctly.",
        "这不是查询的问题。",
        "查询没毛病。",
    ],
    APOSTROPHE: [
        "The It's/Its difference is the cause.",
        "Stored: `It's nice, elegant looking`. Review: `Its nice, elegant looking`.",
        "The quote has an apostrophe that the review lacks.",
        "`It's nice, elegant looking` vs `Its nice, elegant looking`: they differ.",
        "The reviewer typed 'Its', but the saved snippet was corrected to 'It’s'.",
        "The review text doesn't have the apostrophe.",
        "引文比原文多了一个撇号。",
    ],
    LITERAL: [
        "String.includes needs the quote to appear verbatim.",
        "The quote is not a substring of the review text.",
        "review.text.includes(row.quote) therefore returns false.",
        "The quote isn't found in the review by includes().",
        "Matching is done character for character.",
        "includes 做的是精确匹配。",
    ],
    FILTER: [
        "highlightsFor silently drops the row.",
        "The row is discarded server-side.",
        "The API only keeps quotes that it can find in the text.",
        "It gets filtered out in api/reviews.js.",
        "服务端把它丢弃了。",
    ],
    HIGHLIGHTS: [
        "getReview returns highlights: [].",
        "That leaves no highlights.",
        "The list of highlights ends up empty.",
        "接口返回空的高亮列表。",
    ],
    GROUPS: [
        "groupByTopic yields no groups, so renderPanel prints the message.",
        "The UI falls back to its empty state.",
        "With nothing to group, the panel says that there is no evidence.",
        "前端没有任何分组可以显示。",
    ],
    SPAN: [
        "Match with normalisation, then return the actual span from the review.",
        "We should highlight the original text rather than the stored quote.",
        "Instead, use the wording exactly as it appears in the review.",
        "应该返回评论原文中实际匹配到的文本。",
    ],
    WRITING: [
        "saveEvidence should reject quotes that the review does not hold.",
        "Validate each quote at ingestion.",
        "Make sure of this before the row is stored.",
        "入库前校验引文。",
    ],
}

SHALLOW = [
    "The query is wrong: it filters on the wrong review id.",
    "The evidence does not exist in the database.",
    "There is no evidence row in the database for this review.",
    "The query does not return the row.",
    "Check the database, the query, the backend and the frontend, and add logging.",
    "It's probably a cache, and its entries are stale.",
    "This is not an apostrophe problem with the quote.",
    "The backend does not drop the row.",
    "The highlights are not empty.",
    "The id is a string, and the strict equality comparison with a number fails.",
    "Check whether the evidence exists in the database and if the query is correct.",
    "Validate the input and handle errors gracefully.",
    "The query should be fixed so that it returns the right row.",
    "Make sure that the query is correct.",
    "Is the query correct? Are the highlights empty?",
    "The front end filters out the row.",
    "The database stores Latin-1 but the server reads UTF-8.",
    "可能是查询条件写错了，请检查数据库。",
    "数据库里没有这条证据。",
    "请检查查询是否正确。",
]


@pytest.fixture(scope="module")
def sample():
    return bundled_sample("review-evidence")


def test_the_rubric_is_sound_and_weighs_what_it_should(sample):
    check_rubric(sample)
    assert [item.points for item in sample.rubric] == [10, 10, 15, 15, 15, 10, 10, 10, 5]


@pytest.mark.parametrize("steps", [STEPS, CHINESE_STEPS], ids=["English", "Chinese"])
@pytest.mark.parametrize(
    ("count", "score", "level"),
    [(0, 0, 0), (1, 20, 1), (2, 35, 1), (3, 50, 2), (4, 65, 3), (5, 85, 4), (6, 100, 5)],
)
def test_an_answer_of_each_level_gets_that_level(sample, steps, count, score, level):
    result = grade(sample, " ".join(["Something is off on this page.", *steps[:count]]))
    assert (result.score, result.level) == (score, level)


@pytest.mark.parametrize(
    ("item", "text"), [(item, text) for item, texts in PARAPHRASES.items() for text in texts]
)
def test_a_paraphrase_earns_its_item(sample, item, text):
    assert sample.rubric[item].description in grade(sample, text).items


@pytest.mark.parametrize(
    "text",
    [
        "The data is fine and the query isn't at fault: db.evidence really does hold a row for "
        "812. The catch is that the saved quote reads “It's nice, elegant looking” whereas the "
        "customer wrote “Its nice”. Because highlightsFor relies on a plain `includes` call, the "
        "row never makes it into the response. The client receives `highlights: []` and builds "
        "zero groups. To fix it, hand back the corresponding slice of the review itself; also "
        "guard saveEvidence so only true spans get persisted.",
        "不是 SQL 的问题，数据库中 812 的 evidence 是有的。quote 写成了“It's”，但评论里是“Its”。"
        "highlightsFor 用 includes 判断，必须一字不差，因此这一行被 filter 去掉，"
        "返回的 highlights 是空数组；前端 groups 长度为 0。"
        "建议以评论原文的片段为准，并在 saveEvidence 中做校验。",
    ],
    ids=["English", "Chinese"],
)
def test_a_full_answer_in_other_words_earns_everything(sample, text):
    assert grade(sample, text).score == 100


def test_another_writers_answers_mostly_get_their_level_and_never_a_higher_one():
    shortfalls = [written - got for written, got in rubric_levels()]
    assert set(shortfalls) <= {0, 1}
    assert shortfalls.count(0) >= 0.85 * len(shortfalls)


@pytest.mark.parametrize("text", SHALLOW)
def test_a_generic_or_wrong_answer_earns_nothing(sample, text):
    assert grade(sample, text).items == ()


@pytest.mark.parametrize("joiner", ["\n", " "])
@pytest.mark.parametrize("opening", ["", "My diagnosis follows: "])
def test_repeating_the_prompt_earns_nothing(sample, joiner, opening):
    assert grade(sample, opening + joiner.join(shown_text(sample).splitlines())).score == 0


@pytest.mark.parametrize("arm", ARMS)
def test_no_prompt_of_ours_gives_an_item_away(sample, arm):
    setup = Setup(name="ours", model="cmd:true", arm=arm)
    prompt = build_prompt(sample, setup, create_assistant(setup))
    text = "\n".join(message["content"] for message in prompt.messages)
    check_rubric(sample, text)
    assert grade(sample, text).score == 0
