import pytest

from evaluator.common.errors import InputError
from evaluator.inputs.cells import plain_number, read_time


@pytest.mark.parametrize(
    "cell",
    [
        *("4 Mar 2026 10:00:00", "March 4, 2026 10:00 AM", "04-Mar-2026 10:00", "2026/3/4 10:00"),
        *("Wed, 04 Mar 2026 11:00:00 +0100", "2026-03-04 10:00 UTC", "4th March 2026 at 10am"),
        *("Wed Mar 04 2026 11:00:00 GMT+0100 (Central European Time)", "2026.03.04 10:00"),
        *("2026-03-04T12:00+02:00", "Mar 4, 2026, 10:00\u202fAM", "20260304T100000Z"),
    ],
)
def test_a_time_with_one_meaning_is_read(cell):
    assert read_time("at", cell).isoformat() == "2026-03-04T10:00:00+00:00"


@pytest.mark.parametrize("cell", ["31/03/2026", "3/31/2026", "31.03.2026 00:00"])
def test_a_day_over_twelve_settles_the_order(cell):
    assert read_time("at", cell).isoformat() == "2026-03-31T00:00:00+00:00"


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("04/03/2026 10:00", "ambiguous: 03 April 2026 or 04 March 2026"),
        ("13/03/26", "ambiguous"),
        ("4 Mar", "lacks its day, month or year"),
        ("10:00", "lacks its day"),
        ("4 Mar 2026 10:00 CST", "CST is not one offset"),
        ("46085.4", "bare number"),
        ("31 Feb 2026", "no date"),
        ("yesterday", "no date"),
    ],
)
def test_any_other_names_the_cause(cell, cause):
    with pytest.raises(InputError, match=cause):
        read_time("at", cell)


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        *((word, None) for word in ("n/a", "N/A", "#N/A", "NULL", "None", "-", "—", "NaN")),
        *((text, "1234.5") for text in ("$1,234.5", "1.234,5 $", "1 234,5", "1234.5 USD")),
        ("1.234", "1.234"),
        ("1,234,567", "1234567"),
    ],
)
def test_a_number_or_its_absence(cell, number):
    assert plain_number("cost", cell, unit=r"\$|USD") == number


@pytest.mark.parametrize(("cell", "cause"), [("1,234", "ambiguous"), ("€3", "not a plain number")])
def test_a_number_with_two_meanings_or_none(cell, cause):
    with pytest.raises(InputError, match=cause):
        plain_number("cost", cell, unit=r"\$")
