import numpy as np
import pytest

from evaluator.answers import categorising
from evaluator.answers.embedding import embed

TEXTS = [f"The lock number {number} is never released." for number in range(8)]


@pytest.fixture
def embedded(tmp_path, monkeypatch):
    """The texts that were put through the model."""
    seen = []

    def counting(texts):
        seen.extend(texts)
        return embed(texts)

    monkeypatch.setenv("DRIFTGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(categorising, "embed", counting)
    return seen


def test_the_examples_are_embedded_once(embedded):
    categorising._cached_vectors(TEXTS)
    embedded.clear()
    assert (categorising._cached_vectors(TEXTS) == embed(TEXTS)).all()
    assert embedded == TEXTS[:3]


def flip_a_late_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) * 3 // 4] ^= 0xFF
    path.write_bytes(data)


@pytest.mark.parametrize(
    "spoil",
    [
        flip_a_late_byte,
        lambda path: path.write_bytes(path.read_bytes()[:100]),
        lambda path: np.savez(path, vectors=embed(TEXTS) * 1.001),
        lambda path: np.savez(path, vectors=embed(TEXTS[:5])),
    ],
)
def test_kept_vectors_that_are_wrong_are_not_used(embedded, tmp_path, spoil):
    categorising._cached_vectors(TEXTS)
    [path] = (tmp_path / "cache" / "examples").iterdir()
    spoil(path)
    assert (categorising._cached_vectors(TEXTS) == embed(TEXTS)).all()


def test_a_cache_that_cannot_be_written_changes_nothing(embedded, tmp_path):
    (tmp_path / "cache").write_text("a file, where a folder should be")
    assert (categorising._cached_vectors(TEXTS) == embed(TEXTS)).all()
