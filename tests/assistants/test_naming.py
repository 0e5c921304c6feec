import pytest

from evaluator.assistants.naming import name_setups
from evaluator.sampler.options import SweepOptions
from evaluator.sampler.planning import plan
from evaluator.setups.setup import Setup
from evaluator.store.sweeps import setup_named
from tests.support.paired_sweeps import crashes


def unnamed(model, **fields):
    return Setup(name=model, model=model, **fields)


@pytest.mark.parametrize(
    ("models", "names"),
    [
        (["/srv/models/coder.gguf"], ["coder.gguf"]),
        (["old/coder.gguf", "new/coder.gguf"], ["old/coder.gguf", "new/coder.gguf"]),
        (["cmd:./run models/coder.gguf"], ["cmd:./run models/coder.gguf"]),
        (["openai/coder.gguf"], ["openai/coder.gguf"]),
    ],
)
def test_a_gguf_file_names_its_setup_unless_that_is_ambiguous(models, names):
    assert [setup.name for setup in name_setups(list(map(unnamed, models)))] == names


def test_a_setup_stored_under_its_whole_path_resumes(database):
    old, options = unnamed("/srv/coder.gguf"), SweepOptions(name="old", repeats=2)
    (before,) = plan(database, crashes(1), [old], options)
    (after,) = plan(database, crashes(1), name_setups([old]), options)
    assert (after.id, after.name) == (before.id, "/srv/coder.gguf")


def test_the_whole_path_still_finds_a_new_setup(database):
    setups = name_setups([unnamed("/srv/coder.gguf", temperature=t) for t in (0, 1)])
    _, warm = plan(database, crashes(1), setups, SweepOptions(name="new", repeats=2))
    assert setup_named(database, warm.sweep, "/srv/coder.gguf t=1").name == "coder.gguf t=1"
