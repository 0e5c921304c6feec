"""Sentence vectors from all-MiniLM-L6-v2 on ONNX Runtime, and which texts it can read."""

import logging
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from evaluator.common.errors import DriftgateError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    Vectors = NDArray[np.float32]


REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL_FILE = "onnx/model_quantized.onnx"
DIMENSIONS = 384
MAX_TOKENS = 128
MAX_CHARACTERS = 2_000
_CACHED_TEXTS = 10_000
_MIN_WORDS = 4
RETRY_DOWNLOAD_S = 300
"""How long to wait before retrying a failed download. A dead connection is slow to fail."""

_log = logging.getLogger(__name__)
_loading = threading.Lock()
_failed_downloads: dict[str, tuple[float, str]] = {}
"""When and why each repository's last download failed."""

_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|(?<!\w)'[^']*'(?!\w)")
_CODE = re.compile(
    r"[\w$]+(?:[._/:][\w$]+)+|\w*(?:[a-z][A-Z]|[A-Z]{2}|\d)\w*|\w+(?=[(\[])", re.ASCII
)
_WORD = re.compile(r"[^\W\d_]+")
_CONTRACTION = re.compile(r"n['’]t\b|['’]\w{1,2}\b")
_ENDING = re.compile(r"(?:s|es|d|ed|ing|ly|able)$")


class EmbeddingUnavailableError(DriftgateError):
    """A text model is not on this machine and could not be fetched or loaded."""


class Encoder:
    def __init__(self, model_file: str) -> None:
        weights = fetch(REPOSITORY, REVISION, model_file)
        self.tokenizer = open_tokenizer(fetch(REPOSITORY, REVISION, "tokenizer.json"), MAX_TOKENS)
        self._session = open_session(weights)

    def token_vectors(self, text: str) -> "Vectors":
        """One text at a time: in a batch, the quantised model lets texts affect each other."""
        import numpy as np

        ids = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        vectors: Vectors = self._session.run(None, inputs)[0][0]
        return vectors


def open_tokenizer(path: str, max_tokens: int) -> "Tokenizer":
    from tokenizers import Tokenizer

    tokenizer: Tokenizer = Tokenizer.from_file(path)
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def open_session(model: str | bytes) -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def embed(texts: Sequence[str]) -> "Vectors":
    """One unit vector a row. Only the first `MAX_TOKENS` tokens of a text count."""
    import numpy as np

    rows = [_vector(_encodable(text)) for text in texts]
    return np.array(rows, dtype=np.float32).reshape(len(texts), DIMENSIONS)


def embed_words(text: str) -> tuple[list[str], "Vectors", int]:
    """The text's lower-case words, each word's vector in context, and the number of tokens."""
    import numpy as np

    text = _encodable(text)
    tokens, vectors = _encoder().tokenizer.encode(text).tokens, _token_vectors(text)
    # The first and last tokens only mark the ends, and are used only when the text is empty.
    starts = [at for at, token in enumerate(tokens[:-1]) if at and not token.startswith("##")]
    spans = list(pairwise([*(starts or [0]), len(tokens) - 1]))
    words = ["".join(tokens[start:end]).replace("##", "") for start, end in spans]
    return words, np.array([vectors[start:end].mean(axis=0) for start, end in spans]), len(tokens)


def is_known_word(word: str) -> bool:
    """Whether the model's English vocabulary holds this lower-case word whole."""
    return _encoder().tokenizer.token_to_id(word) is not None


def _encodable(text: str) -> str:
    # JSON can carry half a surrogate pair, which the tokenizer refuses.
    return text[:MAX_CHARACTERS].encode(errors="replace").decode()


@lru_cache(maxsize=_CACHED_TEXTS)
def _vector(text: str) -> "Vectors":
    import numpy as np

    vector: Vectors = _token_vectors(text).mean(axis=0)
    vector /= np.linalg.norm(vector)
    return vector


@lru_cache(maxsize=64)
def _token_vectors(text: str) -> "Vectors":
    return _encoder().token_vectors(text)


def _encoder() -> Encoder:
    with _loading:
        return _load()


@cache
def _load() -> Encoder:
    with loading_model(REPOSITORY):
        return Encoder(MODEL_FILE)


@contextmanager
def loading_model(repository: str) -> Iterator[None]:
    """Turns any failure into one that says how to get the model."""
    try:
        yield
    except Exception as error:  # The hub, its HTTP client and ONNX Runtime share no base class.
        raise EmbeddingUnavailableError(
            f"the text model {repository} could not be loaded ({_first_line(error)}); "
            "run driftgate once with access to huggingface.co to download it, or copy HF_HOME "
            "(~/.cache/huggingface) from a machine that has it"
        ) from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def fetch(repository: str, revision: str, file: str) -> str:
    """The path of a model's file, which is downloaded unless it is on disk."""
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, file, revision=revision)
    if isinstance(cached, str):
        return cached
    if constants.HF_HUB_OFFLINE:
        # The hub's own message blames the connection.
        raise OSError("it has not been downloaded, and this process downloads nothing")
    if repository in _failed_downloads:
        failed_at, reason = _failed_downloads[repository]
        if time.monotonic() - failed_at < RETRY_DOWNLOAD_S:
            raise OSError(reason)
    _log.info("Downloading %s of %s, once.", file, repository)
    try:
        return str(hf_hub_download(repository, file, revision=revision))
    except Exception as error:
        _failed_downloads[repository] = time.monotonic(), _first_line(error)
        raise


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Common in English, and rare in other languages of the Latin script.
_ENGLISH = _words("""
    the and or not with without from that this it its are be been being has have had does did
    because when which while before after but than instead never to by at on there they if should
    missing wrong too
""")
# The reverse. The model's vocabulary holds many of them, from names and titles.
_FOREIGN = _words("""
    el la los las del una un es que se por para con en de y le les des du est et une pas ne dans
    au der das ist nicht ein eine und im wird mit von zu den dem il di che è da um uma não com
    het een niet van wordt och är att inte ikke er på ei ja nie jest się je ve bir için yang tidak
    dan ada ang ng sa nu este și nem az
""")
# Programmers' English that the vocabulary splits into pieces.
_JARGON = _words("""
    async coroutine callback deadlock livelock mutex semaphore goroutine undefined unhandled
    uncaught unawaited unchecked unvalidated unsanitised unsanitized uninitialised uninitialized
    malformed config misconfigured misconfiguration env runtime classpath timeout mismatch typo
    recursion recursive iterate iterator iterable tuple dict str int bool boolean enum json yaml
    param arg args parse parser validate dereference overflow concurrency concurrently unset
    asynchronous synchronous npm pip docker nil dependencies deprecated unbounded regex schema
    rejection upload download identifier numpy misspelled unhashable subscript coercion serialise
    serialize unsynchronised unsynchronized
""")


@lru_cache(maxsize=4_096)
def is_english(text: str) -> bool:
    """Whether the text, apart from the code and messages that it quotes, is English."""
    words = _prose_words(text)
    distinct = set(words)
    if not words or 3 * len(distinct) < min(len(words), 30) or _looks_foreign(words):
        return False
    return sum(map(_is_english_word, words)) / len(words) >= (0.5 if distinct & _ENGLISH else 0.7)


@lru_cache(maxsize=4_096)
def is_foreign(text: str) -> bool:
    """Whether the text is in another language. Bare code and terse notes are not."""
    words = _prose_words(text)
    if _looks_foreign(words):
        return True
    is_suspect = len(words) >= _MIN_WORDS and _ENGLISH.isdisjoint(words)
    return is_suspect and 2 * sum(map(_is_english_word, words)) < len(words)


def is_plainly_foreign(text: str) -> bool:
    """Like `is_foreign`, but by script and common words only, so no model is needed."""
    words = _prose_words(text)
    return _looks_foreign(words) and (len(words) >= _MIN_WORDS or not "".join(words).isascii())


def _prose_words(text: str) -> list[str]:
    prose = _CODE.sub(" ", _QUOTED.sub(" ", text[:MAX_CHARACTERS]))
    return _WORD.findall(_CONTRACTION.sub("", prose).lower())


def _looks_foreign(words: Sequence[str]) -> bool:
    english, foreign = len(_ENGLISH.intersection(words)), len(_FOREIGN.intersection(words))
    other_script = sum(len(word) for word in words if not word.isascii())
    return 0 < foreign >= english or 5 * other_script > sum(map(len, words))


def _is_english_word(word: str) -> bool:
    forms = (word, word.removesuffix("s"), _ENDING.sub("", word))
    if any(form in _JARGON for form in forms):
        return True
    return word.isascii() and (is_known_word(word) or (len(word) > 5 and is_known_word(forms[2])))
