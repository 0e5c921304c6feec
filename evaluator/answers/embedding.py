"""Sentence vectors from all-MiniLM-L6-v2, run locally by ONNX Runtime."""

import logging
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from evaluator.errors import DriftgateError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL_FILE = "onnx/model_quantized.onnx"
DIMENSIONS = 384
MAX_TOKENS = 128
MAX_CHARACTERS = 2_000
_CACHED_TEXTS = 10_000

_log = logging.getLogger(__name__)
_loading = threading.Lock()


class EmbeddingUnavailableError(DriftgateError):
    """The embedding model is not on this machine and could not be fetched or loaded."""


class Encoder:
    def __init__(self, model_file: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(_fetch("tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            _fetch(model_file), options, providers=["CPUExecutionProvider"]
        )

    def encode(self, text: str) -> "Vectors":
        """One text a run: the quantised model scales by its whole input, so a batch would leak."""
        import numpy as np

        ids = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        vector: Vectors = self._session.run(None, inputs)[0][0].mean(axis=0)
        vector /= np.linalg.norm(vector)
        return vector


def embed(texts: Sequence[str]) -> "Vectors":
    """One unit vector a row. Only the first `MAX_TOKENS` tokens of a text count."""
    import numpy as np

    rows = [_vector(_encodable(text)) for text in texts]
    return np.array(rows, dtype=np.float32).reshape(len(texts), DIMENSIONS)


def is_known_word(word: str) -> bool:
    """Whether the model's English vocabulary holds this lower-case word whole."""
    return _encoder().tokenizer.token_to_id(word) is not None


def _encodable(text: str) -> str:
    # JSON can carry half a surrogate pair, which the tokenizer refuses.
    return text[:MAX_CHARACTERS].encode(errors="replace").decode()


@lru_cache(maxsize=_CACHED_TEXTS)
def _vector(text: str) -> "Vectors":
    return _encoder().encode(text)


def _encoder() -> Encoder:
    with _loading:
        loaded = _load()
    if isinstance(loaded, str):
        raise EmbeddingUnavailableError(loaded)
    return loaded


@cache
def _load() -> Encoder | str:
    """The encoder, or why there is none, so that a failed download is tried once a process."""
    try:
        return Encoder(MODEL_FILE)
    except Exception as error:  # The hub, its HTTP client and ONNX Runtime share no base class.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return (
            f"the embedding model {REPOSITORY} could not be loaded ({cause}); "
            "run one sweep with access to Hugging Face, or choose another --categoriser"
        )


def _fetch(file: str) -> str:
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, file, revision=REVISION)
    if isinstance(cached, str):
        return cached
    if constants.HF_HUB_OFFLINE:
        # The hub's own message blames the connection.
        raise OSError("it has not been downloaded, and this process downloads nothing")
    _log.info("Downloading %s of %s, once.", file, REPOSITORY)
    return str(hf_hub_download(REPOSITORY, file, revision=REVISION))
