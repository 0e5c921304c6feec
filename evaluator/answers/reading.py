"""Reads a stored reply into an `Answer`. Sweeps, imports and the gate all use this."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from evaluator.answers.answer import (
    Answer,
    Citation,
    CutOffError,
    Followup,
    InvalidAnswerError,
    InvalidReason,
    RawAnswer,
    check_finish_reason,
    check_not_refusal,
    unparsable,
)
from evaluator.answers.extraction import read_extraction
from evaluator.answers.grounding import each_reference
from evaluator.answers.index import SampleIndex
from evaluator.answers.mapping import apply_map, mapped_paths, paths_in, top_keys
from evaluator.answers.prose import read_prose
from evaluator.answers.references import blamed_in, cited_in
from evaluator.answers.repair import as_list, repair_json, repair_prose
from evaluator.answers.validation import validate
from evaluator.assistants.envelopes import read_envelope
from evaluator.code.patches import fenced_patch, patched_places
from evaluator.prompts.renaming import restore_names, swap_names
from evaluator.setups.arms import SKELETON_FIELDS
from evaluator.setups.setup import Setup

_PARTS_KEY = "hypotheses"
# These identify the answer's object. Quoted data may well have a "category" too.
_SKELETON_KEYS = ("fault_hypothesis", "evidence_from_stack", "verification_code")


def read_answer(
    raw: RawAnswer, setup: Setup, index: SampleIndex, renaming: Mapping[str, str]
) -> Answer:
    """Repair, validate and ground one reply.

    An invalid answer has only its reason, its repairs and the patch that came with it.
    """
    repairs: list[str] = []
    try:
        values = _reply_fields(raw, setup, repairs)
    except InvalidAnswerError as error:
        # With no finish reason, as in an import, only the text shows that the reply was cut off.
        cut = isinstance(error, CutOffError) and not raw.reply.finish_reason
        return Answer(
            raw.repeat,
            InvalidReason.TRUNCATED if cut else error.reason,
            _printable(str(error)),
            _distinct(repairs),
            patch=raw.patch,
            fix_passed=raw.fix_passed,
        )
    patch = raw.patch or fenced_patch(values.get("fault_hypothesis") or "")
    if patch is None and "prose" in repairs:
        patch = fenced_patch(_prose(raw.message, []))  # The diff may be outside the JSON.
    answer = Answer(raw.repeat, repairs=_distinct(repairs), patch=patch, fix_passed=raw.fix_passed)
    extracted = {} if _is_structured(raw, setup) else _extracted_fields(raw)
    _read_fields(answer, values | extracted, index, renaming)
    if values.get("locations") is not None:
        _set_locations(answer, _known_locations(values["locations"], index, {}), index)
    elif patch and not _known_locations(values.get("fault_location"), index, renaming):
        changed = patched_places(swap_names(patch, renaming), index.sample.sources)
        if changed := _known_locations(changed, index, {}):
            _set_locations(answer, changed, index)
    _read_hypothesis(answer, index)
    return answer


def stated_hypothesis(raw: RawAnswer, setup: Setup, renaming: Mapping[str, str]) -> str | None:
    """The `hypothesis` that `read_answer` gives, without the cost of reading the rest."""
    try:
        hypothesis = _reply_fields(raw, setup, []).get("fault_hypothesis")
    except InvalidAnswerError:
        return None
    return restore_names(hypothesis, renaming) if hypothesis else None


def _is_structured(raw: RawAnswer, setup: Setup) -> bool:
    return not raw.plain and bool(setup.prompt_arm.fields or setup.answer_map)


def _reply_fields(raw: RawAnswer, setup: Setup, repairs: list[str]) -> dict[str, Any]:
    """The fields that the reply itself gives. Adds to `repairs`."""
    check_finish_reason(raw.reply.finish_reason)
    if raw.plain:
        given = json.loads(raw.reply.text)
        hypothesis = _prose(_message(given.get("hypothesis") or ""), repairs)
        if repairs and not hypothesis and given.get("locations") is None:
            raise CutOffError("reasoning block")
        return {"fault_hypothesis": hypothesis or None, "locations": given.get("locations")}
    if _is_structured(raw, setup):
        return _structured_fields(raw, setup, repairs)
    hypothesis = _prose(_message(raw.reply.text), repairs)
    check_not_refusal(hypothesis)
    return validate({"fault_hypothesis": hypothesis}, ("fault_hypothesis",), (), repairs)


def _message(text: str, mapped_keys: Iterable[str] = ()) -> str:
    """The final message of a coding agent, unless an answer map leads into its envelope."""
    envelope = read_envelope(text)
    if envelope is None:
        return text
    if envelope.error:
        raise InvalidAnswerError(InvalidReason.TRUNCATED, envelope.error)
    check_finish_reason(envelope.finish_reason)
    # A path into a list of events starts with an index or a wildcard.
    maps_envelope = any(key in envelope.keys or not key[:1].isalpha() for key in mapped_keys)
    return text if maps_envelope else envelope.text


def _prose(text: str, repairs: list[str]) -> str:
    prose, wrapping = repair_prose(text)
    repairs += wrapping
    return str(prose).strip()


def _set_locations(answer: Answer, locations: list[str], index: SampleIndex) -> None:
    answer.location = next(iter(locations), None)
    answer.regions = _distinct(region for each in locations for region in index.regions(each))


def _read_hypothesis(answer: Answer, index: SampleIndex) -> None:
    """Read the cause from the text. If no fields gave evidence or a check, read those too."""
    if answer.hypothesis is None:
        return
    prose = read_prose(answer.hypothesis)
    answer.hedges = prose.hedges
    if answer.evidence is not None or answer.verification is not None:
        answer.cause = prose.cause or answer.hypothesis
        return
    answer.from_text = True
    answer.cause, answer.verification = prose.cause, prose.check
    # None, not empty: an answer that quotes nothing must not count as citing other evidence.
    answer.evidence = cited_in(prose, index) or None
    if answer.regions is None:
        if blamed := _known_locations(blamed_in(prose, index), index, {}):
            _set_locations(answer, blamed, index)
        elif quoted := _region_of_evidence(answer.evidence or (), index):
            answer.location, answer.regions = quoted[0], quoted


def _structured_fields(raw: RawAnswer, setup: Setup, repairs: list[str]) -> dict[str, Any]:
    arm, answer_map = setup.prompt_arm, setup.answer_map
    fields = arm.fields or SKELETON_FIELDS
    paths = mapped_paths(answer_map, fields) if answer_map else {}
    in_parts = arm.answers_per_request > 1
    keys = (_PARTS_KEY,) if in_parts else top_keys(paths) if paths else _SKELETON_KEYS
    document, wrapping = repair_json(_message(raw.reply.text, top_keys(paths)), keys)
    repairs += wrapping
    if in_parts:
        document = _part(_require_object(document), raw.part, arm.answers_per_request, repairs)
    categories = tuple(setup.categories)
    if answer_map is None:
        values = validate(_require_object(document), fields, categories, repairs)
    else:
        given = apply_map(document, answer_map, paths, repairs)
        values = validate(given, tuple(paths), categories, repairs, mapped=True)
    if arm.requires_counter_evidence and not values.get("counter_evidence"):
        detail = f"counter_evidence is empty, and the arm {setup.arm} demands a line"
        raise InvalidAnswerError(InvalidReason.NO_EVIDENCE, detail)
    return values


def _require_object(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise unparsable("an object was asked for, not this JSON")
    return document


def _part(document: dict[str, Any], part: int, asked: int, repairs: list[str]) -> Any:
    parts = as_list(document.get(_PARTS_KEY), repairs)
    if parts is None:
        detail = f"missing {_PARTS_KEY}; the reply has {paths_in(document)}"
        raise InvalidAnswerError(InvalidReason.MISSING_FIELD, detail)
    if unknown := [key for key in document if key != _PARTS_KEY]:
        detail = f"{', '.join(unknown)} was not asked for"
        raise InvalidAnswerError(InvalidReason.UNKNOWN_FIELD, detail)
    if not isinstance(parts, list) or len(parts) > asked:
        detail = f"{_PARTS_KEY} should be a list of {asked} objects"
        raise InvalidAnswerError(InvalidReason.BAD_VALUE, detail)
    if part >= len(parts):
        detail = f"{_PARTS_KEY} has {len(parts)} of the {asked} asked for"
        raise InvalidAnswerError(InvalidReason.MISSING_FIELD, detail)
    return parts[part]


def _extracted_fields(raw: RawAnswer) -> dict[str, Any]:
    """The hypothesis stays in the assistant's own words. A judge supplies only the other fields."""
    judge_reply = raw.followups.get(Followup.EXTRACTION)
    extraction = read_extraction(judge_reply) if judge_reply else None
    return vars(extraction) if extraction else {}


def _read_fields(
    answer: Answer, values: dict[str, Any], index: SampleIndex, renaming: Mapping[str, str]
) -> None:
    hypothesis, verification = values.get("fault_hypothesis"), values.get("verification_code")
    answer.hypothesis = hypothesis and restore_names(hypothesis, renaming)
    answer.verification = verification and restore_names(verification, renaming)
    answer.stated_category, answer.confidence = values.get("category"), values.get("confidence")
    answer.evidence = _ground(values.get("evidence_from_stack"), index, renaming)
    answer.counter_evidence = _ground(values.get("counter_evidence"), index, renaming)
    if locations := _known_locations(values.get("fault_location"), index, renaming):
        _set_locations(answer, locations, index)
    elif answer.evidence is not None or "fault_location" in values:
        answer.regions = _region_of_evidence(answer.evidence or (), index)
        answer.location = next(iter(answer.regions), None)


def _ground(
    quotes: list[str] | None, index: SampleIndex, renaming: Mapping[str, str]
) -> tuple[Citation, ...] | None:
    if quotes is None:
        return None
    restored = (swap_names(quote, renaming) for quote in quotes)
    return tuple([index.ground(part) for quote in restored for part in each_reference(quote)])


def _region_of_evidence(evidence: Iterable[Citation], index: SampleIndex) -> tuple[str, ...]:
    for citation in evidence:
        if citation.span and (region := index.region_of_quote(citation.quote)):
            return (region,)
    return ()


def _known_locations(
    location: list[str] | str | None, index: SampleIndex, renaming: Mapping[str, str]
) -> list[str]:
    """The locations that name a place, in the sample's own names."""
    given = [location] if isinstance(location, str) else location or []
    return list(filter(index.regions, (swap_names(each, renaming) for each in given)))


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def _printable(detail: str) -> str:
    """An error detail may quote a reply's keys, which can hold any character."""
    return " ".join(detail.encode(errors="backslashreplace").decode().split())[:500]
