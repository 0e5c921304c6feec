"""Names a setup by its model, followed by the settings in which it differs from the others."""

from collections.abc import Callable, Sequence

from evaluator.assistants.kinds import kind_of
from evaluator.common.digest import digest
from evaluator.common.errors import InputError
from evaluator.setups.setup import Setup


def _number(label: str, value: float | None) -> str | None:
    return None if value is None else f"{label}={value:.12g}"


def _short(label: str, value: object) -> str | None:
    return f"{label}={digest(value)[:6]}" if value else None


_TRAITS: tuple[Callable[[Setup], str | None], ...] = (
    lambda setup: setup.arm,
    lambda setup: _number("t", setup.temperature),
    lambda setup: setup.version and f"v{setup.version}",
    lambda setup: _number("max_tokens", setup.max_tokens),
    lambda setup: _short("prompt", setup.template),
    lambda setup: "examples" if setup.examples else None,
    lambda setup: ",".join(f"{k}={v}" for k, v in sorted(setup.params.items())),
    lambda setup: setup.api_base and setup.api_base.partition("://")[2],
    lambda setup: _short("categories", setup.categories),
)


def is_unnamed(setup: Setup) -> bool:
    return setup.name == setup.model


def has_generated_name(setup: Setup) -> bool:
    return f"{setup.name} ".startswith((f"{setup.model} ", f"{_short_name(setup)} "))


def _short_name(setup: Setup) -> str:
    return setup.model if setup.imported else kind_of(setup.model).short_name(setup.model)


def name_setups(setups: Sequence[Setup], others: Sequence[Setup] = ()) -> list[Setup]:
    """Name the setups that have only their model's name. `others` have their names already.

    >>> cold, warm = (Setup(name="m", model="m", temperature=t) for t in (0, 1))
    >>> [setup.name for setup in name_setups([cold, warm])]
    ['m t=0', 'm t=1']
    """
    everyone = [*setups, *others]
    named = [
        setup.model_copy(update={"name": _name(setup, everyone)}) if is_unnamed(setup) else setup
        for setup in setups
    ]
    names = [setup.name for setup in named]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"two setups are called {name!r}; drop one, or give each a name")
    return named


def _name(setup: Setup, everyone: Sequence[Setup]) -> str:
    peers = [peer for peer in everyone if peer.model == setup.model]
    differing = [trait for trait in _TRAITS if len({trait(peer) for peer in peers}) > 1]
    namesakes = {other.model for other in everyone if _short_name(other) == _short_name(setup)}
    model = _short_name(setup) if len(namesakes) == 1 else setup.model
    return " ".join([model, *filter(None, (trait(setup) for trait in differing))])
