"""Writes a command's result to standard output."""

import json
import re

import click

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def print_json(document: object) -> None:
    click.echo(json.dumps(document, allow_nan=False))


def print_text(text: str) -> None:
    """Crashes and replies are not ours, so they must not steer the terminal."""
    click.echo(_CONTROL_CHARACTERS.sub("\ufffd", text))
