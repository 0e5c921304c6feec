import itertools
import sys
import types

import pytest

from tests.support.stand_in_server import skeleton
from tests.support.sweeps import NO_EMBEDDING, write_samples


@pytest.fixture
def check(driftgate, tmp_path, monkeypatch):
    def run(ask, *arguments):
        monkeypatch.setitem(sys.modules, "mine", types.SimpleNamespace(ask=ask))
        samples = write_samples(tmp_path, 5)
        return driftgate("check", samples, "--model", "python:mine:ask", *NO_EMBEDDING, *arguments)

    return run


def straying(sample_ids, stray):
    """Gives one stray answer for each of these samples."""
    counters = {name: itertools.count() for name in sample_ids}
    return lambda s: stray if s["id"] in counters and next(counters[s["id"]]) == 1 else skeleton()


@pytest.mark.parametrize("stray", [skeleton(category="other"), "not JSON"])
@pytest.mark.parametrize(("unsteady", "status"), [([], 0), (["s01"], 0), (["s01", "s03"], 1)])
def test_fails_at_two_unsteady_samples(check, unsteady, status, stray):
    result = check(straying(unsteady, stray), "--json")
    assert result.status == status
    assert [cell["answers"] for cell in result.json["cells"]] == [5] * 5
    assert result.json["check"][0]["unsteady"] == unsteady


def test_says_which_samples_failed_it(check):
    assert "2 of 5 samples (s01, s03)" in " ".join(check(straying(["s01", "s03"], "?")).out.split())


def test_what_cannot_be_measured_does_not_pass(check):
    answer = {name: value for name, value in skeleton().items() if name != "category"}
    result = check(lambda _: answer)
    assert result.status == 1
    assert "could not be measured" in " ".join(result.out.split())


def test_a_check_cut_short_has_no_verdict(check):
    result = check(lambda _: skeleton(), "--max-requests", 21)
    assert (result.status, "Check passed" in result.out) == (3, False)
