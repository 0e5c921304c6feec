"""Scores a hypothesis' vector for each default category, having learnt from bundled examples."""

import tomllib
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from evaluator.answers.embedding import DIMENSIONS, embed
from evaluator.answers.prose import gist
from evaluator.cache import cache_folder
from evaluator.digest import digest
from evaluator.files import replacing

if TYPE_CHECKING:
    from evaluator.answers.embedding import Vectors

NO_CAUSE = "no_cause_stated"
_SHARPNESS = 2.0
_RIDGE = 0.4


def learnt_scores(vector: "Vectors") -> dict[str, float]:
    """About 1 for the category that fits and 0 for the others. `NO_CAUSE` is among them."""
    names, examples, weights = _fit()
    scores = _kernel(examples @ vector) @ weights
    return dict(zip(names, scores.tolist(), strict=True))


def _kernel(similarity: "Vectors") -> "Vectors":
    import numpy as np

    closeness: Vectors = np.exp(_SHARPNESS * (similarity - 1))
    return closeness


@cache
def _fit() -> tuple[list[str], "Vectors", "Vectors"]:
    """Kernel ridge regression, which has a closed form and so needs no stored weights."""
    import numpy as np

    labelled = tomllib.loads((files(__package__) / "category_examples.toml").read_text("utf-8"))
    examples = _kept_vectors([gist(text) for texts in labelled.values() for text in texts])
    counts = np.array([len(texts) for texts in labelled.values()])
    # A category must not win by having more examples than the others.
    targets = np.repeat(np.diag(np.minimum(1, np.median(counts) / counts)), counts, axis=0)
    gram = _kernel(examples @ examples.T) + _RIDGE * np.eye(len(examples))
    return list(labelled), examples, np.linalg.solve(gram, targets).astype(np.float32)


def _kept_vectors(texts: list[str]) -> "Vectors":
    """Embedding the examples takes seconds, which every command would pay again."""
    import numpy as np

    path = cache_folder() / "examples" / f"{digest(texts)}.npz"
    # An archive has checksums. NumPy has no one error for a damaged file.
    with suppress(Exception), np.load(path) as archive:
        kept: Vectors = archive["vectors"]
        # Another model, runtime or processor gives other numbers.
        if kept.shape == (len(texts), DIMENSIONS) and (kept[:3] == embed(texts[:3])).all():
            return kept
    vectors = embed(texts)
    with suppress(OSError), replacing(path) as draft:
        np.savez(draft, vectors=vectors)
    return vectors
