import huggingface_hub
import numpy as np
import pytest

from evaluator.answers import embedding
from evaluator.answers.embedding import EmbeddingUnavailableError, embed

TEXT = "The promise is not awaited."


def forget():
    embedding._load.cache_clear()
    embedding._vector.cache_clear()
    embedding._token_vectors.cache_clear()


@pytest.fixture
def downloads(monkeypatch):
    """The files asked for, from a hub that cannot be reached."""
    embed([TEXT])
    asked = []

    def download(repository, file, revision):
        asked.append(file)
        raise OSError("no route to host\nand a long explanation")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    forget()
    yield asked
    forget()


def test_a_vector_does_not_depend_on_its_batch():
    alone = embed([TEXT])[0]
    forget()
    assert (embed(["A much longer text. " * 20, TEXT])[1] == alone).all()


def test_any_text_gives_a_unit_vector():
    vectors = embed(["", "half a pair \ud83d", "word " * 50_000, "\x00"])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    assert embed([]).shape == (0, 384)


def test_a_cached_model_needs_no_network(downloads):
    assert embed([TEXT]).shape == (1, 384)
    assert downloads == []


def test_a_failed_download_is_one_line_and_is_tried_once(downloads, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    for _ in range(2):
        with pytest.raises(EmbeddingUnavailableError, match=r"\(no route to host\); run one"):
            embed([TEXT])
    assert downloads == ["tokenizer.json"]


def test_with_downloads_off_the_connection_is_not_blamed(downloads, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(EmbeddingUnavailableError, match="has not been downloaded"):
        embed([TEXT])
    assert downloads == []
