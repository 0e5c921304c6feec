"""Stable names for content. They are stored, so the recipe can never change."""

import hashlib
import json


def digest(*parts: object) -> str:
    """Hash JSON-serialisable values to 24 hex digits, whatever the order of their keys."""
    encoded = json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()
    return hashlib.sha256(encoded).hexdigest()[:24]
