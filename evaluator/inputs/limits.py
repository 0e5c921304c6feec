"""The largest inputs that are read. Each is well above real use."""

from evaluator.common.errors import InputError

MEGABYTE = 2**20
MAX_FILE_BYTES = 512 * MEGABYTE
MAX_LINE_CHARACTERS = 128 * MEGABYTE
MAX_NESTING = 100
MAX_SOURCE_BYTES = 2 * MEGABYTE
MAX_SCREENSHOT_BYTES = 20 * MEGABYTE


def too_large(name: str, limit: int, cure: str) -> InputError:
    return InputError(f"{name} is over the limit of {limit // MEGABYTE} MB; {cure}")


def file_too_large(name: str) -> InputError:
    return too_large(name, MAX_FILE_BYTES, "split it, or pass the part that matters")


def too_deep(name: str) -> InputError:
    return InputError(f"{name} is nested deeper than the limit of {MAX_NESTING} levels")
