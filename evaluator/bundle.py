"""Finds the data that ships with the product, in a wheel or in a checkout."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parent


def bundled_folder(name: Literal["samples", "results"]) -> Path:
    """The wheel carries the checkout's top-level folders inside the package."""
    checkout = _PACKAGE.parent
    if (checkout / "pyproject.toml").is_file() and (checkout / name).is_dir():
        return checkout / name
    return _PACKAGE / "bundled" / name
