"""Builds a click command from a function's signature, so that each option is declared once.

    @from_signature
    def command(max_cost: Annotated[float | None, Option("USD", "A cap.", float)]) -> None: ...

That declares `--max-cost USD`. The help lists the options in the order of the signature.
"""

import inspect
from collections.abc import Callable
from typing import Any

import click


class Option:
    """The flag is the parameter's name, unless `flag` gives others, separated by spaces."""

    def __init__(
        self, metavar: str | None, help: str, type: Any = None, flag: str = "", **settings: Any
    ) -> None:
        self.flags = flag.split()
        self.settings: dict[str, Any] = dict(settings, metavar=metavar, help=help, type=type)

    def declare(self, name: str) -> list[click.Parameter]:
        flags = self.flags or ["--" + name.replace("_", "-")]
        return [click.Option([*flags, name], **self.settings)]


def switch(help: str, flag: str = "") -> Option:
    return Option(None, help, flag=flag, is_flag=True)


def repeatable(metavar: str | None, help: str, type: Any = None, **settings: Any) -> Option:
    return Option(metavar, f"{help} May be repeated.", type, multiple=True, **settings)


class Argument:
    def __init__(self, type: Any = None, **settings: Any) -> None:
        self.settings = settings | {"type": type}

    def declare(self, name: str) -> list[click.Parameter]:
        return [click.Argument([name], **self.settings)]


class Group:
    """Several options that reach the command as one value, `build(**their values)`."""

    def __init__(self, build: Callable[..., Any], /, **members: "Option | Argument | Group"):
        self.build, self.members = build, members

    @classmethod
    def of(cls, build: Callable[..., Any]) -> "Group":
        """The annotated parameters of a function, or the annotated fields of a dataclass."""
        parameters = inspect.signature(build).parameters
        return cls(build, **{name: p.annotation.__metadata__[0] for name, p in parameters.items()})

    def declare(self, _name: str = "") -> list[click.Parameter]:
        return [each for name, member in self.members.items() for each in member.declare(name)]

    def __call__(self, /, **parsed: Any) -> Any:
        values = {
            name: member(**parsed) if isinstance(member, Group) else parsed[name]
            for name, member in self.members.items()
        }
        return self.build(**values)


def from_signature(function: Callable[..., int | None]) -> click.Command:
    """The function's docstring is the help, and its result is the exit status."""
    group = Group.of(function)
    return click.Command(None, callback=group, params=group.declare(), help=function.__doc__)
