import pytest

from evaluator.common.errors import InputError
from evaluator.inputs.rows import Record
from evaluator.results.answer_rows import parse_row


def row(**cells):
    values = {"sample_id": "a", "model": "m", "hypothesis": "h"} | cells
    return parse_row(Record("answers.csv", 2, values, from_spreadsheet=True))


@pytest.mark.parametrize(
    ("column", "cell", "number"),
    [
        ("temperature", "0,5", 0.5),
        ("temperature", "\uff10.\uff15", 0.5),
        ("temperature", "NaN", None),
        ("latency_s", "1.250", 1.25),
        ("cost", "0,001", 0.001),
        ("cost", "$0.0012", 0.0012),
        ("cost", "1,2E-05", 0.000012),
        ("input_tokens", "1,200", 1200),
        ("input_tokens", "1.000", 1000),
        ("input_tokens", "1\xa0200", 1200),
        ("input_tokens", "12.0", 12),
    ],
)
def test_a_number_as_a_spreadsheet_shows_it(column, cell, number):
    assert getattr(row(**{column: cell}), column) == number


@pytest.mark.parametrize("cell", ["1,250", "1.2,3.4", "250 ms", "#DIV/0!", "inf"])
def test_a_doubtful_number_is_refused_with_its_column_and_value(cell):
    with pytest.raises(InputError, match=f"latency_s: .*'{cell}'"):
        row(latency_s=cell)


def test_two_spellings_of_an_accent_are_one_model():
    assert row(model="mode\u0300le").model == row(model="mod\u00e8le").model
