"""The user's own prompt. Only our placeholders are touched, so JSON braces need no escaping."""

import re
from collections.abc import Mapping

from evaluator.answers.validation import OPTIONAL_FIELDS
from evaluator.errors import InputError
from evaluator.setups.setup import Setup

_NAMES = "crash|trace|sources|question|categories|instructions"
_PLACEHOLDER = re.compile(rf"\{{\{{ *({_NAMES}) *\}}\}}|\{{({_NAMES})\}}")


def placeholders(template: str) -> set[str]:
    return {double or single for double, single in _PLACEHOLDER.findall(template)}


def fill(template: str, values: Mapping[str, str]) -> str:
    """One pass, so that a placeholder inside a crash stays as it is."""
    return _PLACEHOLDER.sub(lambda found: values[found[1] or found[2]], template)


def check_template(setup: Setup) -> None:
    if setup.template is None:
        return
    used = placeholders(setup.template)
    if not used & {"crash", "trace"}:
        raise InputError(
            f"the prompt of setup {setup.name} has no place for the crash: "
            "add {crash}, or {trace} and {sources}"
        )
    if setup.arm in ("no-counter", "two-in-one") and "instructions" not in used:
        raise InputError(
            f"arm {setup.arm} changes the answer format, which the prompt of setup {setup.name} "
            "words itself: put {instructions} in its place, or write a second prompt"
        )


def enforced_fields(setup: Setup) -> tuple[str, ...]:
    """The fields of the schema. A prompt that asks for a shape of its own gets none of ours.

    The answer map has no say in this, since changing it must not change the request.
    """
    fields, template = setup.prompt_arm.fields, setup.template
    if template is None or "instructions" in placeholders(template):
        return fields
    named = tuple(field for field in fields if re.search(rf"\b{field}\b", template))
    asks_for_skeleton = all(field in named or field in OPTIONAL_FIELDS for field in fields)
    return named if asks_for_skeleton else ()
