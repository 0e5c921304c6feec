"""The URL holds the chosen sweep, setup and sample, so that any view can be shared."""

from collections.abc import Collection, Sequence

import streamlit as st

from dashboard import parts

_KEPT = ("sweep", "setup", "sample", "blind")


def place(**changes: str | None) -> dict[str, str]:
    """The query for a link to another page."""
    values = {name: st.query_params.get(name) for name in _KEPT} | changes
    return {name: value for name, value in values.items() if value is not None}


def put(name: str, value: str | None) -> None:
    if value is None:
        st.query_params.pop(name, None)
    elif st.query_params.get(name) != value:
        st.query_params[name] = value


def known(name: str, options: Collection[str]) -> str | None:
    """The URL's value, if it is one of the options. A stale link says so."""
    value = st.query_params.get(name)
    if value is None or value in options:
        return value
    parts.notice(f"There is no {name} “{value}” here, so another is shown.", "warning")
    put(name, None)
    return None


def picker(
    label: str,
    name: str,
    options: Sequence[str],
    current: str | None,
    *,
    width: int | None = None,
    bare: bool = False,
    placeholder: str | None = None,
    open_ended: bool = False,
) -> None:
    """A select box that stands for one name in the URL. With a placeholder, it can be cleared."""
    key = f"pick-{name}"

    def chosen() -> None:
        put(name, st.session_state[key])
        if name == "sweep":
            # The other sweep may have neither, and that is no stale link.
            put("setup", None)
            put("sample", None)

    put(name, current)
    st.session_state[key] = current
    st.selectbox(
        label,
        options,
        index=None if placeholder else 0,
        key=key,
        on_change=chosen,
        placeholder=placeholder,
        accept_new_options=open_ended,
        label_visibility="collapsed" if bare else "visible",
        width=width or "stretch",
    )
