"""Errors that the user can act on. The command prints each as one line, without a traceback."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi.exceptions import RequestValidationError
    from pydantic import ValidationError


class DriftgateError(Exception):
    """The base of every expected failure. Its message names the cause and, if known, the cure."""

    exit_status = 2


class InputError(DriftgateError):
    """Wrong usage, input or configuration."""


class NoSweepError(InputError):
    """The user has not run a sweep here yet."""


class StoreError(DriftgateError):
    """The database cannot be used: locked, damaged, too new, or on a full disk."""


class StoppedError(DriftgateError):
    """Work is left, which the same command can finish later."""

    exit_status = 3


def first_problem(error: "ValidationError | RequestValidationError") -> str:
    """Put pydantic's first complaint in one line, such as `truth.locations: not a valid list`."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        message = "unknown key"
    return f"{place}: {message}" if place else message
