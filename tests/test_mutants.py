import pytest

from tools.mutants import CHECKOUT, GROUPS


@pytest.mark.parametrize("group", GROUPS)
def test_a_group_names_files_that_exist(group):
    modules, tests = GROUPS[group]
    paths = [f"evaluator/{name}" for name in modules] + [t for t in tests if t.startswith("tests/")]
    assert [path for path in paths if not any(CHECKOUT.glob(path))] == []
