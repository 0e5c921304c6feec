from evaluator.answers.categorising import categorise
from evaluator.setups.categories import DEFAULT_CATEGORIES
from tests.support.records import answer_rows, import_rows, read_lines

ONE_STORY = [
    "The request gives the quantity as a string, and nothing validates or converts it.",
    "The quantity is a string, which is used as a number without converting it.",
    "The quantity is a string, but the code treats it as a number.",
]
RIVAL = "The promise that loads the catalogue is not awaited."


def test_a_report_and_its_export_give_one_story_one_category(driftgate, tmp_path):
    texts = [*ONE_STORY, RIVAL]
    assert len(set(categorise(ONE_STORY, DEFAULT_CATEGORIES))) > 1
    options = ("--arm", "free-text", "--categoriser", "embedding", "--json")
    [cell] = import_rows(driftgate, tmp_path, answer_rows(texts), *options).json["cells"]
    assert cell["categories"] == {"type_misuse": 3, "async_handling": 1}
    driftgate("export", "s", "--out", tmp_path / "out.jsonl")
    rows = read_lines(tmp_path / "out.jsonl")
    assert [row["category"] for row in rows[:3]] == ["type_misuse"] * 3
    assert [row["text_category"] for row in rows] == categorise(texts, DEFAULT_CATEGORIES)
