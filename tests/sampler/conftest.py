import pytest

from evaluator.common.errors import InputError
from evaluator.depth.running import require_sandbox
from tests.support.sweep_fixtures import serve, short_waits, sweep  # noqa: F401


@pytest.fixture(autouse=True)
def provider_bases(request, monkeypatch):
    """The batch stand-in checks the providers' usual keys, so their own variables must name it."""
    if "provider" in request.fixturenames:
        for variable in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
            monkeypatch.setenv(variable, request.getfixturevalue("provider").url)


@pytest.fixture
def program(tmp_path):
    """A sample whose crashing and fixed programs can be run."""
    try:
        require_sandbox()
    except InputError as missing:
        pytest.skip(str(missing))
    source = "def mean_of(scores):\n    amount = len(scores)\n    return sum(scores) / amount\n\n\n"
    for tree, call in (("src", "mean_of([])\n"), ("fix", "mean_of([1])\n")):
        (tmp_path / "mean" / tree).mkdir(parents=True)
        (tmp_path / "mean" / tree / "main.py").write_text(source + call)
    (tmp_path / "mean/trace.txt").write_text(
        'Traceback (most recent call last):\n  File "main.py", line 3, in mean_of\n'
        "    return sum(scores) / amount\nZeroDivisionError: division by zero\n"
    )
    (tmp_path / "mean/sample.json").write_text('{"run": {"command": ["python3", "main.py"]}}')
    return tmp_path / "mean"
