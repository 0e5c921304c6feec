import json
from pathlib import Path

import pytest

from evaluator.crashes.parse import parse_trace
from evaluator.loading.samples import read_crashes

FOLDER = Path(__file__).parents[1] / "fixtures" / "traces"
CASES = sorted(path for path in FOLDER.iterdir() if not path.name.endswith(".expected.json"))


def test_every_case_is_present():
    assert len(CASES) == 48


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_case_is_read_from_its_bytes_alone(path):
    expected = json.loads(path.with_suffix(".expected.json").read_text(encoding="utf-8"))
    (sample,) = read_crashes(path.read_bytes())
    parsed = parse_trace(sample.trace)
    assert (parsed.language, parsed.error_type) == (expected["language"], expected["error_type"])
    origin = parsed.origin and {"file": parsed.origin.file, "line": parsed.origin.line}
    assert origin == expected["origin"]
    own = {(frame.file, frame.line) for frame in parsed.frames if frame.in_app}
    assert own >= {(frame["file"], frame["line"]) for frame in expected["frames"]}
