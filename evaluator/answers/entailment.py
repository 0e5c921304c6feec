"""Whether one sentence follows from another, by nli-deberta-v3-xsmall on ONNX Runtime."""

import sqlite3
import threading
from contextlib import closing, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evaluator.answers.embedding import fetch, loading_model, open_session, open_tokenizer
from evaluator.common.digest import digest
from evaluator.common.files import replacing
from evaluator.common.folders import cache_folder

if TYPE_CHECKING:
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

REPOSITORY = "cross-encoder/nli-deberta-v3-xsmall"
REVISION = "a150876415327c80daeff35ca6f68f5ed8cf5c24"
MAX_TOKENS = 96
"""The limit for both texts together."""
_BUILD = f"{REVISION[:12]}-1"
"""Names the cache folder. Raise its number when the graph changes."""

_loading = threading.Lock()


class Inference(NamedTuple):
    """Logarithms of probabilities."""

    contradicts: float
    follows: float


@lru_cache(maxsize=10_000)
def infer(premise: str, conclusion: str) -> Inference:
    import numpy as np

    tokenizer, session = load()
    ids = np.array(tokenizer.encode(premise, conclusion).ids, dtype=np.int64)
    positions = np.arange(len(ids), dtype=np.int64)
    [logits] = session.run(None, {"ids": ids, "distances": positions[:, None] - positions})
    return Inference(*(logits - np.logaddexp.reduce(logits))[:2].tolist())


def infer_cached(premise: str, conclusion: str) -> Inference:
    """`infer`, cached on disk, because a stored cell is read again for each new label or page."""
    key = digest(premise, conclusion)
    with suppress(sqlite3.Error, OSError), closing(_open_cache()) as database:
        query = "SELECT contradicts, follows FROM inferences WHERE pair = ?"
        if row := database.execute(query, (key,)).fetchone():
            return Inference(*row)
        database.execute(
            "REPLACE INTO inferences VALUES (?, ?, ?)", (key, *infer(premise, conclusion))
        )
    return infer(premise, conclusion)


def _open_cache() -> sqlite3.Connection:
    _folder().mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(_folder() / "inferences.db", timeout=1, isolation_level=None)
    database.executescript(
        "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS"
        " inferences (pair TEXT PRIMARY KEY, contradicts REAL, follows REAL) WITHOUT ROWID"
    )
    return database


def _folder() -> Path:
    return cache_folder() / "entailment" / _BUILD


def require() -> None:
    """Raise if the model is unavailable. Loading takes a second, so a built model is trusted."""
    with loading_model(REPOSITORY):
        fetch(REPOSITORY, REVISION, "tokenizer.json")
    if not (_folder() / "model.onnx").is_file():
        load()


def load() -> tuple["Tokenizer", "InferenceSession"]:
    with _loading:
        return _load()


@cache
def _load() -> tuple["Tokenizer", "InferenceSession"]:
    with loading_model(REPOSITORY):
        # Every file is found before any is parsed, since each use retries a failed load.
        vocabulary = fetch(REPOSITORY, REVISION, "tokenizer.json")
        session = _session()
        return open_tokenizer(vocabulary, MAX_TOKENS), session


def _session() -> "InferenceSession":
    path = _folder() / "model.onnx"
    with suppress(Exception):  # It is missing or damaged, and is built again.
        return open_session(str(path))
    files = (fetch(REPOSITORY, REVISION, name) for name in ("config.json", "model.safetensors"))
    config, checkpoint = map(Path, files)
    from evaluator.answers.entailment_graph import build_graph

    graph = build_graph(config, checkpoint, MAX_TOKENS)
    with suppress(OSError), replacing(path) as draft:
        draft.write_bytes(graph)
    return open_session(graph)
