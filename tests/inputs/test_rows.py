import csv
import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.common.errors import InputError
from evaluator.inputs import limits
from evaluator.inputs.rows import list_cell, read_records, write_csv

COLUMNS = ["sample_id", "model"]
ROWS = [{"sample_id": "café", "model": "a, b"}, {"sample_id": "two", "model": "c"}]
CSV = 'sample_id,model\ncafé,"a, b"\ntwo,c\n'
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def records(content):
        path = tmp_path / "rows"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_records(path, expected_columns=COLUMNS))

    return records


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.encode("cp1252"),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", ",,\n"),
        CSV.replace("\n", "\n,\n\n"),
        "Model,\nExported on Monday\n\n" + CSV,
        "sep=;\nSample ID;MODEL\ncafé;a, b\ntwo;c",
        "sampleId\tModel\ncafé\ta, b\nsampleId\tModel\ntwo\tc",
        'sample_id, model\ncafé, "a, b"\ntwo, c',
        f"```csv\n{CSV}```\n",
        f"```json\n{JSON_LINES}```\n",
        JSON_LINES,
        JSON_LINES.replace("sample_id", "Sample ID"),
        "// exported\n" + JSON_LINES.replace("\n", ",\r\n\r\n"),
        gzip.compress(JSON_LINES.encode(), mtime=0),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        json.dumps({"count": 2, "answers": ROWS}),
        "".join(json.dumps(row, indent=2) for row in ROWS),
    ],
)
def test_each_way_of_saving_gives_the_same_rows(read, content):
    assert [record.values for record in read(content)] == ROWS


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ('Title\nsample_id,model\n"a\nb",c\n\nd,e', [3, 6]),
        ("\n" + JSON_LINES.replace("\n", "\n\n"), [2, 4]),
        (json.dumps(ROWS, indent=1), [2, 6]),
    ],
)
def test_a_record_knows_its_line(read, content, lines):
    assert [record.where.rpartition("rows line ")[2] for record in read(content)] == [
        str(line) for line in lines
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (JSON_LINES + '{"model": \n' + JSON_LINES, "line 3: not valid JSON"),
        (JSON_LINES + '{"model": "cut', "line 3: not valid JSON"),
        (JSON_LINES + "7\n", "line 3: expected a JSON object"),
        ('{"model": "a", "model": "b"}', "line 1: the key 'model' appears twice"),
        (json.dumps(ROWS)[:-1], "ends inside a JSON array"),
        ('{"model":' + "[" * 200 + "]" * 200 + "}", "nested deeper than the limit"),
        ('{"model":' + "[" * 100_000, "nested deeper than the limit"),
        (CSV + "a,b,c\n", "line 4: 3 cells under 2 headers"),
        (CSV + 'a,"b\nc,d\n', "line 4: a quoted cell is not closed"),
        ("model,Model\na,b", "line 1: the column model appears twice"),
        ("a,b\n1,2", "known columns are model, sample_id"),
        (b"PK\x03\x04\x14\x00", "save the sheet as CSV"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_names_the_line_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_line_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 50)
    with pytest.raises(InputError, match="line 3 is over the limit"):
        read(JSON_LINES + json.dumps({"model": "x" * 50}))


def test_values_that_cannot_be_stored_are_mended(read):
    (record,) = read('{"sample_id": "\\ud83d \\ud83d\\ude00", "model": NaN}')
    assert record.values == {"sample_id": "\ufffd 😀", "model": None}


@given(st.lists(st.text(st.sampled_from("=+-@'\" \t\n,;aé1"), max_size=8), min_size=1, max_size=5))
def test_written_cells_never_start_a_formula_and_read_back(tmp_path, cells):
    path = tmp_path / "out.csv"
    rows = [{"sample_id": "a", "model": cell} for cell in cells]
    write_csv(path, COLUMNS, rows)
    with path.open(encoding="utf-8-sig", newline="") as stream:
        assert not any(row[1].lstrip().startswith(tuple("=+-@")) for row in csv.reader(stream))
    assert [record.values for record in read_records(path, expected_columns=COLUMNS)] == rows


def test_numbers_stay_numbers_and_lists_become_json(tmp_path):
    write_csv(tmp_path / "out.csv", ["a", "b", "c"], [{"a": -1.5, "b": ["x"], "c": None}])
    assert (tmp_path / "out.csv").read_text("utf-8-sig") == 'a,b,c\n-1.5,"[""x""]",\n'


@pytest.mark.parametrize(
    "cell",
    [
        ["a.py:1", "B.f(int, int)"],
        '["a.py:1", "B.f(int, int)"]',
        "['a.py:1', 'B.f(int, int)']",
        "[a.py:1, B.f(int, int)]",
        "a.py:1; B.f(int, int);",
        "a.py:1\nB.f(int, int)",
    ],
)
def test_a_list_in_a_cell(cell):
    assert list_cell(cell) == ["a.py:1", "B.f(int, int)"]


@pytest.mark.parametrize("cell", ['["a.py:1", ', [1], {"a": "b"}])
def test_what_is_not_a_list_of_texts_is_refused(cell):
    with pytest.raises(InputError, match="list"):
        list_cell(cell)
