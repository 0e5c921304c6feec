"""Writes the right answers as a fine-tuning set, and holds out crashes to test on."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evaluator.answers.answer import Answer, RawAnswer
from evaluator.answers.index import SampleIndex
from evaluator.answers.repair import repair_json, repair_prose
from evaluator.common.digest import digest
from evaluator.common.errors import InputError
from evaluator.common.files import check_replaceable, replacing
from evaluator.crashes.sample import Sample, Truth
from evaluator.exchange.exporting import json_line
from evaluator.prompts.build import build_prompt
from evaluator.results.cache import CellReading, read_cell
from evaluator.results.cell import bug_keys
from evaluator.results.labels import resolve_labels
from evaluator.results.same_bug import bug_names
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database
from evaluator.store.labels import crash_labels
from evaluator.store.samples import load_sample
from evaluator.store.sweeps import StoredSetup

Message = dict[str, Any]

_OPENING_LENGTH = 60


@dataclass
class TrainingSet:
    examples: int = 0
    crashes: int = 0
    held_out: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """The number of answers left out, by reason."""


def held_out_path(path: Path) -> Path:
    return path.with_suffix(".held-out.jsonl")


def export_training(
    database: Database,
    setups: Sequence[StoredSetup],
    path: Path,
    held_out_share: float,
    *,
    force: bool = False,
) -> TrainingSet:
    """The crashes that are set aside go to `held_out_path`, as samples to sweep."""
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"a training set is JSON Lines; end {path} with .jsonl")
    cells = [(stored, cell) for stored in setups for cell in setup_cells(database, stored)]
    labelled, keys = _labelled(database, {cell.sample_row: cell.crash_key for _, cell in cells})
    held_out = {row: labelled[row] for row in _choose_held_out(keys, held_out_share)}
    unseen = {cell.crash_key for _, cell in cells if cell.sample_row in held_out}
    result = TrainingSet(held_out=sorted(sample.id for sample in held_out.values()))
    written: set[str] = set()
    trained_on: set[int] = set()
    openings: set[str] = set()
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        for stored, cell in cells:
            in_prompt = {cell.crash_key, *(example.crash_key for example in stored.setup.examples)}
            if cell.sample_row not in labelled:
                result.left_out["without a label"] += cell.answered
            elif unseen & in_prompt:
                result.left_out["set aside"] += cell.answered
            else:
                for messages in _examples(read_cell(database, stored, cell), result.left_out):
                    if digest(messages) in written:
                        result.left_out["repeated word for word"] += 1
                        continue
                    written.add(digest(messages))
                    trained_on.add(cell.sample_row)
                    openings.add(_opening(messages))
                    file.write(json_line({"messages": messages}))
        result.examples, result.crashes = len(written), len(trained_on)
        result.left_out = +result.left_out
        if not written:
            reasons = ", ".join(f"{count} {why}" for why, count in result.left_out.items())
            raise InputError(f"no answer is left to train on: {reasons or 'the sweep has none'}")
        _check_both_files(database, path, openings, force)
        _write_samples(held_out_path(path), list(held_out.values()))
    return result


def _check_both_files(database: Database, path: Path, openings: set[str], force: bool) -> None:
    """A user's own chats have the same keys as ours, so the system prompt tells them apart."""

    def is_training_set(existing: Path) -> bool:
        with existing.open(encoding="utf-8") as lines:
            return all(_opening(json.loads(line)["messages"]) in openings for line in lines)

    def is_held_out_set(existing: Path) -> bool:
        with existing.open(encoding="utf-8") as lines:
            as_written = all(
                line == _sample_line(Sample.model_validate_json(line)) for line in lines
            )
        return as_written and path.exists()

    for target, is_ours, expected in (
        (path, is_training_set, "a training set with these prompts"),
        (held_out_path(path), is_held_out_set, f"the held-out set of {path.name}"),
    ):
        check_replaceable(target, is_ours, expected, force=force, inputs=[database.path])


def _opening(messages: list[Message]) -> str:
    first = messages[0]
    return str(first["content"])[:_OPENING_LENGTH] if first["role"] == "system" else ""


def _sample_line(sample: Sample) -> str:
    return json_line(sample.model_dump(exclude_defaults=True))


def _write_samples(path: Path, samples: list[Sample]) -> None:
    """Empty an existing file if need be: its crashes may now be in the training set."""
    if samples or path.exists():
        with replacing(path) as draft:
            draft.write_text("".join(map(_sample_line, samples)), encoding="utf-8", newline="\n")


def _labelled(
    database: Database, crash_keys: dict[int, str]
) -> tuple[dict[int, Sample], dict[int, list[str]]]:
    """The samples on which an answer can be right, with their truths, and their bugs' keys."""
    samples, keys = {}, {}
    for row, crash_key in crash_keys.items():
        if labels := crash_labels(database, crash_key):
            sample = load_sample(database, row)
            known = resolve_labels(labels, SampleIndex(sample))
            fixed = next((label for label in labels if label.fix_commit), labels[0])
            truth = Truth(
                category=known.category,
                locations=known.locations,
                fix_commit=fixed.fix_commit,
                fix_diff=fixed.fix_diff,
                fix_message=fixed.fix_message,
            )
            if known.status == "labelled":
                has_truth = known.category or known.locations
                samples[row] = sample.changed(truth=truth if has_truth else None)
                keys[row] = bug_keys(sample, known)
    return samples, keys


def _choose_held_out(keys_by_row: dict[int, list[str]], share: float) -> list[int]:
    """Choose whole bugs by hash, ignoring the answers. Return the rows of their samples."""
    names = bug_names(keys_by_row.values())
    bugs = sorted({*names}, key=digest)
    chosen = {*bugs[: min(math.ceil(round(share * len(bugs), 9)), len(bugs) - 1)]}
    return [row for row, name in zip(keys_by_row, names, strict=True) if name in chosen]


def _examples(reading: CellReading, left_out: Counter[str]) -> Iterator[list[Message]]:
    pairs = list(zip(reading.raws, reading.answers, strict=True))
    reasons = [_reason_to_exclude(reading, *pair) for pair in pairs]
    # A reply with two answers is used only if both are right.
    spoiled = {raw.reply.text for raw, reason in zip(reading.raws, reasons, strict=True) if reason}
    for (raw, answer), reason in zip(pairs, reasons, strict=True):
        if raw.reply.text in spoiled:
            left_out[reason or "beside a wrong one"] += 1
        elif _fits_its_prompt(reading, raw):
            reply = _unwrapped(reading, raw, answer)
            yield [*_prompt(reading), {"role": "assistant", "content": reply}]
        elif answer.hypothesis:
            yield [*_prompt(reading, "free-text"), {"role": "assistant", "content": _prose(answer)}]
        else:
            left_out["with no explanation"] += 1


def _reason_to_exclude(reading: CellReading, raw: RawAnswer, answer: Answer) -> str | None:
    if not answer.valid:
        return "invalid"
    # An answer is right if a cell of such answers would be.
    alone = replace(reading, raws=[raw, raw], answers=[answer, answer]).summary()
    if not alone.correct:
        return "not comparable with the label" if alone.correct is None else "wrong"
    if answer.fix_passed is False and not alone.cause_correct:
        return "with a fix that fails"
    if not answer.from_text and any(
        cited.checked and not cited.span for cited in answer.evidence or ()
    ):
        return "with invented evidence"
    return None


def _fits_its_prompt(reading: CellReading, raw: RawAnswer) -> bool:
    """An assistant's own JSON is not what our prompt asks for."""
    setup = reading.stored.setup
    return not raw.plain and not (setup.answer_map and setup.template is None)


def _unwrapped(reading: CellReading, raw: RawAnswer, answer: Answer) -> str:
    """The reply without code fences, drafts or broken JSON, which a model should not learn."""
    setup = reading.stored.setup
    if not (setup.prompt_arm.fields or setup.answer_map):
        return str(repair_prose(raw.message).value).strip()
    if not answer.repairs:
        return raw.message.strip()
    keys = ("hypotheses", "fault_hypothesis")
    return json.dumps(repair_json(raw.message, keys).value, ensure_ascii=False)


def _prose(answer: Answer) -> str:
    text = answer.hypothesis or ""
    if answer.location and answer.location not in text:
        text += f"\nThe fault is in {answer.location}."
    if answer.verification and answer.verification not in text:
        text += f"\nTo check: {answer.verification}"
    return text


class _Unlimited:
    """The tuned model's context is not known, so nothing is trimmed."""

    enumerates_evidence = False

    def prompt_budget(self) -> None:
        return None

    def count_tokens(self, text: str) -> int:
        return len(text)

    def require_images(self, whose: str) -> None:
        pass


def _prompt(reading: CellReading, arm: str | None = None) -> list[Message]:
    """What was sent or, where that is unknown, what a sweep of the tuned model will send."""
    context = reading.context
    if arm is None and context.prompt and context.prompt.messages:
        return context.prompt.messages
    setup = context.setup.model_copy(update={"arm": arm, "template": None} if arm else {})
    return build_prompt(context.sample, setup, _Unlimited()).messages
