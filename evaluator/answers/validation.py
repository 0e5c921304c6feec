"""Validates an answer's fields strictly, after lossless repairs of their values."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic_core import ErrorDetails

from evaluator.answers.answer import InvalidAnswerError, InvalidReason, shown
from evaluator.answers.repair import as_list
from evaluator.code.locations import parse_location
from evaluator.setups.arms import OPTIONAL_FIELDS
from evaluator.setups.categories import category_named

QUOTE_FIELDS = ("evidence_from_stack", "counter_evidence")

_NUMBER = re.compile(r"\s*[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\s*", re.ASCII)
_MAYBE_NOT_POSITIVE = re.compile(r"(?<!\d)0|-\d")
_REASONS = {
    "missing": InvalidReason.MISSING_FIELD,
    "extra_forbidden": InvalidReason.UNKNOWN_FIELD,
    "too_short": InvalidReason.NO_EVIDENCE,
}


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank")
    return text


def _lines_from_one(location: str) -> str:
    if _MAYBE_NOT_POSITIVE.search(location) and min(parse_location(location).lines, default=1) < 1:
        raise ValueError("lines are counted from 1")
    return location


# Any constraint makes pydantic refuse a lone surrogate, which could not be stored or printed.
_Text = Annotated[str, Field(min_length=0)]
_Location = Annotated[_Text, AfterValidator(_lines_from_one)]
_FIELD_TYPES: dict[str, Any] = {
    "fault_hypothesis": Annotated[_Text, AfterValidator(_not_blank)],
    "fault_location": _Location,
    "evidence_from_stack": Annotated[list[_Text], Field(min_length=1)],
    "counter_evidence": list[_Text],
    "verification_code": _Text,
    "confidence": Annotated[float, Field(ge=0, le=1)],
}


def validate(
    given: Mapping[str, Any],
    fields: tuple[str, ...],
    categories: tuple[str, ...],
    repairs: list[str],
    *,
    mapped: bool = False,
) -> dict[str, Any]:
    """The value of each field asked for, or InvalidAnswerError. Adds to `repairs`."""
    absent = [name for name in fields if _is_absent(name, given.get(name))]
    values = {name: value for name, value in given.items() if name not in absent}
    _repair_category(values, categories, repairs)
    _repair_confidence(values, repairs)
    for name in QUOTE_FIELDS:
        _repair_quotes(values, name, repairs)
    try:
        return vars(_model(fields, categories, mapped).model_validate(values))
    except ValidationError as error:
        raise _worst_problem(error.errors()) from None


@lru_cache(maxsize=64)
def _model(fields: tuple[str, ...], categories: tuple[str, ...], mapped: bool) -> type[BaseModel]:
    types = _FIELD_TYPES | {"category": Literal[categories] if categories else None}
    if mapped:
        types["fault_location"] = list[_Location]
    definitions: dict[str, Any] = {
        name: (types[name], None if name in OPTIONAL_FIELDS else ...) for name in fields
    }
    config = ConfigDict(strict=True, extra="forbid")
    return create_model("Skeleton", __config__=config, **definitions)


def _is_absent(name: str, value: object) -> bool:
    is_blank = value == [] or (isinstance(value, str) and not value.strip())
    return value is None or (is_blank and name in OPTIONAL_FIELDS)


def _repair_category(
    values: dict[str, Any], categories: tuple[str, ...], repairs: list[str]
) -> None:
    stated = values.get("category")
    meant = category_named(stated, categories) if isinstance(stated, str) else None
    if meant not in (None, stated):
        values["category"] = meant
        repairs.append("category_spelling")


def number_in(value: object) -> float | None:
    """The number that a string holds, written as JSON would or nearly so."""
    return float(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else None


def _repair_confidence(values: dict[str, Any], repairs: list[str]) -> None:
    if (number := number_in(values.get("confidence"))) is not None:
        values["confidence"] = number
        repairs.append("number_as_string")


def _repair_quotes(values: dict[str, Any], name: str, repairs: list[str]) -> None:
    quotes = as_list(values.get(name), repairs)
    if isinstance(quotes, str):
        values[name] = quotes = [quotes]
        repairs.append("string_for_list")
    if isinstance(quotes, list):
        values[name] = [quote for quote in quotes if not isinstance(quote, str) or quote.strip()]
        if len(values[name]) < len(quotes):
            repairs.append("blank_quote")


def _worst_problem(problems: list[ErrorDetails]) -> InvalidAnswerError:
    """An answer that breaks several rules is counted under the first, in the order of the enum."""
    by_reason: dict[InvalidReason, list[ErrorDetails]] = {}
    for problem in problems:
        reason = _REASONS.get(problem["type"], InvalidReason.BAD_VALUE)
        by_reason.setdefault(reason, []).append(problem)
    reason = next(reason for reason in InvalidReason if reason in by_reason)
    return InvalidAnswerError(reason, _describe(reason, by_reason))


def _describe(reason: InvalidReason, by_reason: dict[InvalidReason, list[ErrorDetails]]) -> str:
    first = by_reason[reason][0]
    unknown = _names(by_reason.get(InvalidReason.UNKNOWN_FIELD, []))
    if reason is InvalidReason.MISSING_FIELD:
        hint = f"; it has {unknown} instead: an answer_map can say which is which"
        return f"missing {_names(by_reason[reason])}{hint if unknown else ''}"
    if reason is InvalidReason.UNKNOWN_FIELD:
        return f"{unknown} was not asked for; an answer_map ignores the keys that it does not name"
    if reason is InvalidReason.NO_EVIDENCE:
        return "evidence_from_stack is empty"
    rule = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    name = _names([first]) or "a key"
    hint = "; in an answer_map, category_aliases can say which it means" * (name == "category")
    return f"{name} has {shown(first['input'])}: {rule}{hint}"


def _names(problems: list[ErrorDetails]) -> str:
    return ", ".join(str(name) for problem in problems for name in problem["loc"][:1])
