"""The URL holds every choice, so that a view survives a reload and can be shared."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeVar

import streamlit as st

from dashboard import parts

_T = TypeVar("_T")
_Default = TypeVar("_Default")

ANSWERS_PAGE = "answers"
"""The one choice that belongs to a single cell, and is dropped on leaving that cell."""
_NAMING_A_CELL = ("sweep", "sample", "setup")


def link_query(**changes: str | None) -> dict[str, str]:
    """The query for a link to another page. It keeps the choices made on every page."""
    values = st.query_params.to_dict() | changes | {ANSWERS_PAGE: None}
    return {name: value for name, value in values.items() if value is not None}


def put(name: str, value: object) -> None:
    if name in _NAMING_A_CELL and st.query_params.get(name, value) != value:
        put(ANSWERS_PAGE, None)
    if value is None:
        st.query_params.pop(name, None)
    elif st.query_params.get(name) != str(value):
        st.query_params[name] = str(value)


def valid_value(name: str, options: Collection[str], noun: str = "") -> str | None:
    """The URL's value, if it is one of the options. Any other value gives a warning."""
    value = st.query_params.get(name)
    if value is None or value in options:
        return value
    parts.notice(f"There is no {noun or name} “{value}” here, so another is shown.", "warning")
    put(name, None)
    return None


def chosen(name: str, options: Iterable[_T], default: _Default, noun: str = "") -> _T | _Default:
    by_text = {str(option): option for option in options}
    value = valid_value(name, by_text, noun)
    return default if value is None else by_text[value]


def binding(
    name: str, current: object, default: object = None, resets: Sequence[str] = ()
) -> dict[str, Any]:
    """The arguments that make any widget show `current`, and write its changes to the URL.

    The default is left out of the URL. A change also drops the names in `resets`.
    """
    key = f"pick-{name}"

    def changed() -> None:
        value = st.session_state[key]
        put(name, None if value == default else value)
        st.session_state[f"moved-{name}"] = value
        for other in resets:
            put(other, None)

    # Do not write back a value that the widget just sent: under fast keys, a slider jumps back.
    if st.session_state.pop(f"moved-{name}", ...) != current:
        st.session_state[key] = current
    return {"key": key, "on_change": changed}


def select(
    label: str,
    name: str,
    options: Iterable[_T],
    default: _Default,
    resets: Sequence[str] = (),
    **widget_args: Any,
) -> _T | _Default:
    """A select box whose default is left out of the URL. A default of None makes it clearable."""
    listed = list(options)
    current = chosen(name, listed, default, f"“{label}” choice")
    index = None if default is None else 0
    st.selectbox(label, listed, index, **binding(name, current, default, resets), **widget_args)
    return current


def picker(
    label: str,
    name: str,
    options: Sequence[str],
    current: str | None,
    resets: Sequence[str] = (),
    **widget_args: Any,
) -> None:
    """A select box whose choice is always in the URL, since its first option may change."""
    put(name, current)
    index = None if current is None else 0
    st.selectbox(label, options, index, **binding(name, current, None, resets), **widget_args)


def toggle(label: str, name: str, **widget_args: Any) -> bool:
    current = name in st.query_params
    st.toggle(label, **binding(name, current, False), **widget_args)
    return current
