import re
from unittest.mock import Mock

import huggingface_hub
import numpy as np
import pytest

from evaluator.answers import embedding, entailment
from evaluator.answers.embedding import EmbeddingUnavailableError, embed
from evaluator.answers.stories import can_compare
from evaluator.results.analysis import can_embed

TEXT = "The promise is not awaited."


def forget():
    embedding._failed_downloads.clear()
    embedding._load.cache_clear()
    embedding._vector.cache_clear()
    embedding._token_vectors.cache_clear()


@pytest.fixture
def downloads(monkeypatch):
    """The files asked for, from a hub that cannot be reached."""
    assert can_compare()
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
        with pytest.raises(EmbeddingUnavailableError, match=r"\(no route to host\); run drift"):
            embed([TEXT])
    assert downloads == [embedding.MODEL_FILE]


def test_a_failed_download_is_tried_again_later(downloads, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(embedding, "RETRY_DOWNLOAD_S", 0)
    for _ in range(2):
        assert not can_embed()
    assert len(downloads) == 2


@pytest.mark.parametrize("is_at_hand", [can_embed, can_compare])
def test_a_model_that_another_process_downloads_is_found(downloads, monkeypatch, is_at_hand):
    with monkeypatch.context() as empty_disk:
        empty_disk.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
        assert not is_at_hand()
    assert is_at_hand()
    assert len(downloads) == 1


@pytest.mark.parametrize("model", [embedding, entailment])
def test_a_model_is_downloaded_at_one_commit(downloads, monkeypatch, model):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    asked = Mock(side_effect=OSError)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", asked)
    with pytest.raises(EmbeddingUnavailableError, match=model.REPOSITORY):
        model._load.__wrapped__()
    assert re.fullmatch("[0-9a-f]{40}", asked.call_args.kwargs["revision"])


def test_with_downloads_off_the_connection_is_not_blamed(downloads, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(EmbeddingUnavailableError, match="has not been downloaded"):
        embed([TEXT])
    assert downloads == []
