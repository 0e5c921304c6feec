"""Prints docs/commands.md from the commands' own help."""

from collections.abc import Iterator

import click

from evaluator.cli.main import cli

_OPENING = """\
# Commands

This page is generated from `--help` by `make docs`.

The database is `--db F`, else `$DRIFTGATE_DB`, else `results/driftgate.db` under the working
directory. `--json` prints one [JSON document](formats.md) on standard output. Progress and warnings
go to standard error.

| Exit status | Meaning |
|---|---|
| 0 | Done. "Uncertain" and "no threshold can be certified" are results too |
| 1 | A check failed: `check`, `probe`, `--require` or `--fail-on-regression` |
| 2 | Wrong usage, input or configuration, a rejected key included |
| 3 | Stopped with work left: a budget, the provider or an interrupt |
"""


def commands(parent: click.Context | None = None) -> Iterator[click.Context]:
    """A context for each command that can be run, at any depth."""
    parent = parent or click.Context(
        cli, info_name="driftgate", terminal_width=100, **cli.context_settings
    )
    group = parent.command
    for name in group.list_commands(parent):
        context = click.Context(group.get_command(parent, name), parent, name)
        yield from commands(context) if isinstance(context.command, click.Group) else [context]


def command_reference() -> str:
    sections = [
        f"## {context.command_path.removeprefix('driftgate ')}\n\n"
        f"```text\n{context.get_help()}\n```\n"
        for context in commands()
    ]
    return "\n".join([_OPENING, *sections])


if __name__ == "__main__":
    print(command_reference(), end="")
