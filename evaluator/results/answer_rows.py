"""One answer as a row of a file, in the form that `export` writes and `import` reads."""

import json
import unicodedata
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator

from evaluator.answers.answer import RawAnswer
from evaluator.assistants.base import Provenance, Reply
from evaluator.assistants.envelopes import with_envelope_usage
from evaluator.common.errors import InputError, first_problem
from evaluator.inputs import limits
from evaluator.inputs.cells import is_unknown, plain_number
from evaluator.inputs.rows import Record, list_cell
from evaluator.metrics.agreement import Cutoffs
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup

EXPORT_FORMAT = 1

_Id = Annotated[str, AfterValidator(str.strip)]
_Name = Annotated[_Id, AfterValidator(lambda name: unicodedata.normalize("NFC", name))]
_Count = Annotated[int, Field(ge=0, lt=2**62)]
_Amount = Annotated[float, Field(ge=0)]
_NUMBER_COLUMNS = ("repeat", "input_tokens", "output_tokens", "temperature", "latency_s", "cost")
_UNITS = {"cost": r"(?:US)?\$|USD", "latency_s": r"s|secs?|seconds?"}
_TRUE_OR_FALSE = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
_WORDS: dict[str, dict[str, bool | None]] = {
    "fix_passed": {**_TRUE_OR_FALSE, "passed": True, "failed": False},
    "verdict": {"confirmed": True, "refuted": False, **_TRUE_OR_FALSE, "cannot tell": None},
}


class PromptFacts(BaseModel):
    """What the analysis needs to know of a prompt, without its text."""

    trimmed: str | None = None
    renaming: dict[str, str] = {}
    citable_lines: _Count | None = None
    evidence_enumerated: bool = False

    def as_prompt(self) -> Prompt:
        return Prompt(messages=[], **self.model_dump())


class ExportMetadata(BaseModel):
    """The rest of the record, which an export keeps under the key `driftgate`."""

    format: int = EXPORT_FORMAT
    setup: dict[str, Any] = {}
    instructions: str | None = None
    cutoffs: Cutoffs | None = None
    sample_digest: str | None = None
    planned: _Count | None = None
    prompt: PromptFacts | None = None
    cited_files: dict[str, str] = {}
    part: _Count = 0
    followups: dict[str, str] = {}
    provenance: Provenance | None = None
    received_at: str | None = None
    product_version: str | None = None
    verdict: bool | None = None
    fix_passed: bool | None = None
    """With `verdict`, a copy of the row's own, which shows whether someone has edited it."""
    verdict_author: str | None = None
    """Set for a model's verdict, which must not be imported as a person's."""

    @field_validator("format")
    @classmethod
    def _readable(cls, version: int) -> int:
        if version > EXPORT_FORMAT:
            raise ValueError("this export was written by a newer driftgate; upgrade driftgate")
        return version


class AnswerRow(BaseModel):
    """Other keys, such as the derived ones of an export, are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    sample_id: _Id
    model: _Name
    setup: _Name | None = None
    arm: _Id | None = None
    temperature: _Amount | None = None
    repeat: _Count | None = None
    response: str | None = None
    hypothesis: str | None = None
    locations: list[str] | None = None
    patch: str | None = None
    fix_passed: bool | None = None
    verdict: bool | None = None
    """Whether the hypothesis is confirmed."""
    finish_reason: str | None = None
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    latency_s: _Amount | None = None
    cost: _Amount | None = None
    response_id: str | None = None
    driftgate: ExportMetadata | None = None

    @property
    def verdict_author(self) -> str | None:
        """The model that gave an exported verdict, unless someone has changed the verdict."""
        exported = self.driftgate
        return exported.verdict_author if exported and exported.verdict == self.verdict else None

    def as_raw(self, repeat: int, setup: Setup) -> RawAnswer:
        """A `response` in prose is stored as a hypothesis, if it comes with locations."""
        is_prose = not (setup.prompt_arm.fields or setup.answer_map)
        extra = self.driftgate
        reply = Reply(
            self.response or "",
            self.finish_reason,
            self.input_tokens,
            self.output_tokens,
            self.latency_s,
            self.cost,
            self.response_id,
            extra.provenance if extra else None,
        )
        part, followups = (extra.part, extra.followups) if extra else (0, {})
        reply = reply if part else with_envelope_usage(reply)
        if plain := self.response is None or (is_prose and bool(self.locations)):
            given = {"hypothesis": self.response or self.hypothesis, "locations": self.locations}
            reply = replace(reply, text=json.dumps(given))
        return RawAnswer(repeat, reply, plain, part, followups, self.patch, self.fix_passed)


COLUMNS = tuple(AnswerRow.model_fields)


def parse_row(record: Record) -> AnswerRow:
    try:
        return AnswerRow.model_validate(_clean_values(record))
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
    except RecursionError:
        raise limits.too_deep("the row") from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _clean_values(record: Record) -> dict[str, Any]:
    """An omitted, null or blank value means the same, but an empty reply is still a reply."""
    cells = record.values
    values: dict[str, Any] = {key: value for key in COLUMNS if not _blank(value := cells.get(key))}
    for key in _NUMBER_COLUMNS:
        if isinstance(values.get(key), str):
            unit, is_count = _UNITS.get(key, ""), key.endswith("_tokens")
            values[key] = plain_number(key, values[key], unit=unit, is_count=is_count)
    for key in _WORDS.keys() & values.keys():
        values[key] = _yes_or_no(key, values[key])
    if "locations" in values:
        values["locations"] = list_cell(values["locations"])
    if isinstance(values.get("driftgate"), str):
        values["driftgate"] = json.loads(values["driftgate"])
    if not isinstance(values.get("response", ""), str):
        values["response"] = json.dumps(values["response"], ensure_ascii=False)
    if not values.keys() & {"response", "hypothesis", "locations", "patch"}:
        values |= _empty_answer(record)
    return values


def _yes_or_no(key: str, value: object) -> bool | None:
    # pandas writes a column of booleans with gaps as 1.0 and 0.0.
    word, words = str(value).strip().lower().removesuffix(".0"), _WORDS[key]
    if word not in words and not is_unknown(word):
        yes, no, *_ = words
        raise InputError(f"{key}: {str(value)[:40]!r} is not {yes} or {no}; fix it or leave it out")
    return words.get(word)


def _blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _empty_answer(record: Record) -> dict[str, Any]:
    cells = record.values
    if isinstance(cells.get("response"), str) or (record.from_spreadsheet and "response" in cells):
        return {"response": cells["response"] or ""}
    if isinstance(cells.get("patch"), str) or (record.from_spreadsheet and "locations" in cells):
        return {"locations": []}
    raise InputError("no answer: give a response, hypothesis, patch or locations ([] to abstain)")
