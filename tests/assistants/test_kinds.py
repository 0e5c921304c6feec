import json

import pytest

from evaluator.assistants import kinds
from evaluator.assistants.config import build_setup
from evaluator.assistants.own import OwnAssistant
from evaluator.common.errors import InputError
from tests.support.stand_in_server import skeleton
from tests.support.sweeps import answer_count, write_samples


class Parrot(OwnAssistant):
    prefixes = ("parrot:",)

    async def _call(self, request, prompt, tree):
        return json.dumps(skeleton())


def test_a_new_kind_needs_only_its_class_and_its_line(
    sweep, driftgate, tmp_path, db_path, monkeypatch
):
    seeded = {"model": "parrot:polly", "params": {"seed": 1}}
    with pytest.raises(InputError, match="seed is not allowed"):
        build_setup(seeded)

    monkeypatch.setattr(kinds, "KINDS", (*kinds.KINDS, Parrot))
    model = ("--model", "parrot:polly")
    assert build_setup(seeded).params == {"seed": 1}
    assert (sweep(*model).status, answer_count(db_path)) == (0, 12)
    assert "makes its own requests" in driftgate("probe", *model).out
    assert '"id": "s02"' in driftgate("inspect", write_samples(tmp_path), *model).out
    assert "need a hosted --model" in sweep(*model, "--api-key-env", "KEY").err
