"""Loads a sample's screenshots, from files or data URLs."""

import base64
import binascii
import re
from pathlib import Path

from evaluator.crashes import limits
from evaluator.crashes.sample import Screenshot
from evaluator.errors import InputError

_MEDIA_TYPES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def load_screenshot(reference: object, folder: Path | None) -> Screenshot:
    """A path is relative to `folder`, and refused without one. The bytes give the media type."""
    if isinstance(reference, dict) and isinstance(reference.get("base64_data"), str):
        name, data = "a screenshot", _decoded(reference["base64_data"])
    elif not isinstance(reference, str):
        raise InputError(f"a screenshot is a path or a data URL, not {str(reference)[:40]}")
    elif reference.startswith("data:"):
        name, data = "a screenshot's data URL", _decoded(reference.partition(",")[2])
    elif folder is None:
        raise InputError("a sample that is not in a file gives its screenshots as data URLs")
    else:
        name = f"screenshot {reference[:200]}"
        data = _file_bytes(reference, folder, name)
    if len(data) > limits.MAX_SCREENSHOT_BYTES:
        raise limits.too_large(name, limits.MAX_SCREENSHOT_BYTES, "crop it or scale it down")
    for media_type, signature in _MEDIA_TYPES.items():
        if re.match(signature, data, re.DOTALL):
            return Screenshot(media_type=media_type, base64_data=base64.b64encode(data).decode())
    raise InputError(f"{name} is not a PNG, JPEG, GIF or WebP image")


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except (binascii.Error, ValueError) as error:
        raise InputError("a screenshot's data is not valid base64") from error


def _file_bytes(reference: str, folder: Path, name: str) -> bytes:
    if "://" in reference:
        raise InputError(f"{name} is not fetched; save it beside the sample and give its path")
    try:
        path = (folder / reference.replace("\\", "/")).resolve()
        # A samples file from someone else must not be able to send off the user's pictures.
        if not path.is_relative_to(folder.resolve()):
            raise InputError(f"{name} lies outside {folder}; copy it there")
        if not path.is_file():
            raise InputError(f"{name} does not exist in {folder}")
        with path.open("rb") as stream:
            return stream.read(limits.MAX_SCREENSHOT_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read: {error}") from error
