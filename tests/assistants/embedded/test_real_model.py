"""The smallest built-in model, downloaded if need be, from the command line to the export."""

import json
import re

import pytest

from evaluator.common.folders import bundled_folder

pytestmark = [pytest.mark.embedded, pytest.mark.timeout(900)]


def test_a_sweep_gives_valid_grounded_answers_about_the_crash(driftgate, tmp_path):
    sample = bundled_folder("samples") / "lambda-order"
    model = "local/SmolLM2-135M-Instruct"
    outcome = driftgate("sweep", sample, "--model", model, "-n", 4, "--name", "real", "--json")
    assert outcome.status == 0, outcome.err
    (cell,) = outcome.json["cells"]
    assert (cell["answers"], cell["valid"], cell["grounded_share"]) == (4, 4, 1.0)
    assert None not in (cell["entropy"], cell["jaccard"], cell["falsifiability"], cell["region"])

    assert driftgate("export", "real", "--out", tmp_path / "real.jsonl").status == 0
    rows = map(json.loads, (tmp_path / "real.jsonl").read_text().splitlines())
    replies = {row["response"] for row in rows}
    assert len(replies) == 4
    # A model that was converted wrongly would still keep to the grammar, but not to the subject.
    shown = (sample / "trace.txt").read_text() + (sample / "src" / "index.js").read_text()
    hypotheses = " ".join(json.loads(reply)["fault_hypothesis"] for reply in replies)
    assert any(name in shown for name in re.findall(r"`(\w{4,})", hypotheses))
