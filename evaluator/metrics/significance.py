"""Whether paired differences are more than noise, with no assumption about their shape."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

ALPHA = 0.05
EXACT_UP_TO = 30
SIMULATED_UP_TO = 500
_FLIPS = 19_999
_TOLERANCE = 1e-9


def sign_flip_p_value(differences: Sequence[float]) -> float:
    """Fisher's two-sided test: how often random signs give a sum at least as far from 0.

    The same differences give the same value, in any order.

    >>> sign_flip_p_value([1, 1, 1, 1, 1, 0])
    0.0625
    """
    import numpy as np

    sizes = np.sort(np.abs([difference for difference in differences if difference]))
    observed = abs(math.fsum(differences)) - _TOLERANCE
    if observed <= 0:
        return 1.0
    if len(sizes) <= EXACT_UP_TO:
        return _exact(sizes, observed)
    if len(sizes) <= SIMULATED_UP_TO:
        return _simulated(sizes, observed)
    return math.erfc(observed / math.sqrt(2 * float(sizes @ sizes)))


def _exact(sizes: "NDArray[np.float64]", observed: float) -> float:
    """Pairs the sums of two halves, which counts 2^30 flips in the time of 2^15."""
    left, right = _signed_sums(sizes[::2]), _signed_sums(sizes[1::2])
    right.sort()
    extreme = int(right.searchsorted(-observed - left).sum())
    return 2 * extreme / (len(left) * len(right))


def _signed_sums(sizes: "NDArray[np.float64]") -> "NDArray[np.float64]":
    import numpy as np

    sums = np.zeros(1)
    for size in sizes:
        sums = np.concatenate([sums - size, sums + size])
    return sums


def _simulated(sizes: "NDArray[np.float64]", observed: float) -> float:
    import numpy as np

    random = np.random.default_rng(0)
    sums = np.zeros(_FLIPS)
    for size in sizes:
        sums += random.choice([-size, size], _FLIPS)
    return (1 + int((abs(sums) >= observed).sum())) / (1 + _FLIPS)


def holm(p_values: Mapping[str, float]) -> dict[str, float]:
    """Holm's (1979) correction, which bounds the chance of any false finding among them all.

    >>> holm({"a": 0.01, "b": 0.04, "c": 0.03})
    {'a': 0.03, 'c': 0.06, 'b': 0.06}
    """
    corrected, highest = {}, 0.0
    for rank, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[key])
        corrected[key] = min(highest, 1.0)
    return corrected


def samples_needed(tests: int) -> int:
    """The fewest samples at which one of so many tests could pass, were all of one sign.

    >>> samples_needed(1), samples_needed(12)
    (6, 9)
    """
    return math.ceil(math.log2(2 * max(tests, 1) / ALPHA))
