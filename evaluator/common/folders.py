"""Where driftgate finds the data that it ships with, and where it caches."""

import os
from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parents[1]


def bundled_folder(name: Literal["samples", "results"]) -> Path:
    """The wheel carries the checkout's top-level folders inside the package."""
    checkout = _PACKAGE.parent
    if (checkout / "pyproject.toml").is_file() and (checkout / name).is_dir():
        return checkout / name
    return _PACKAGE / "bundled" / name


def cache_folder() -> Path:
    """For what can be fetched or worked out again."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("DRIFTGATE_CACHE") or user_cache_path("driftgate")).expanduser()
