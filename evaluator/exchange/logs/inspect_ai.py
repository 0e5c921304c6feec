"""inspect_ai's logs: the `.eval` archive that it writes by default, and `--log-format json`."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from evaluator.common.errors import InputError
from evaluator.exchange.archives import opened_archive
from evaluator.exchange.logs.entry import Entry, message_text, nested, one_of_several, variant
from evaluator.inputs import limits
from evaluator.inputs.rows import Record
from evaluator.inputs.text import without_lone_surrogates

# A run that was killed has only the second.
HEADERS = ("header.json", "_journal/start.json")

_SAMPLE_MEMBER = re.compile(r"samples/.*_epoch_\d+\.json", re.DOTALL)
_SAMPLE_KEYS = ("id", "epoch", "input", "target", "output", "error", "limit", "metadata", "uuid")
_NOT_THE_REQUEST = frozenset(
    {"temperature", "timeout", "attempt_timeout", "max_retries", "max_connections"}
    | {"adaptive_connections", "cache", "cache_prompt", "batch"}
)
_INPUT_TOKENS = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")

log = logging.getLogger(__name__)


def archive_records(path: Path) -> Iterator[Record]:
    """The archive as the one document of a JSON log, without the transcripts."""
    with opened_archive(path) as archive:

        def member(name: str) -> Any:
            if archive.getinfo(name).file_size > limits.MAX_FILE_BYTES:
                raise limits.file_too_large(f"{name} in {path}")
            value = json.loads(archive.read(name), parse_constant=lambda _: None)
            if name not in HEADERS:
                value = {key: value[key] for key in _SAMPLE_KEYS if key in value}
            return json.loads(without_lone_surrogates(json.dumps(value, ensure_ascii=False)))

        # A sample that was run again is there twice, and reading by name gives the later.
        names = dict.fromkeys(archive.namelist())
        header = member(next(name for name in HEADERS if name in names))
        samples = [member(name) for name in names if _SAMPLE_MEMBER.fullmatch(name)]
    yield Record(str(path), 1, header | {"samples": samples}, from_spreadsheet=False)


def recognises(first: dict[str, Any]) -> bool:
    return {"task", "model"} <= nested(first, "eval").keys()


def entries(records: Iterable[Record]) -> Iterator[Entry]:
    for record in records:
        run, samples = record.values, record.values.get("samples")
        if not samples:
            raise InputError(f"{record.file} is an inspect_ai log that holds no samples")
        if run.get("status") != "success":
            log.warning("%s is of a run that did not finish.", record.file)
        setup = _setup(run)
        planned = nested(run, "eval", "config").get("epochs")
        setup["driftgate"] |= {"planned": planned}
        for sample in sorted(samples, key=lambda sample: sample["epoch"]):
            where = f"{record.file}, sample {sample['id']}, epoch {sample['epoch']}"
            yield from _entries(Record(where, 0, sample, from_spreadsheet=False), setup)


def _setup(run: dict[str, Any]) -> dict[str, Any]:
    config = nested(run, "eval", "model_generate_config") | nested(run, "plan", "config")
    settings = {key: value for key, value in config.items() if key not in _NOT_THE_REQUEST}
    steps = [
        (step.get("solver"), step.get("params")) for step in nested(run, "plan").get("steps", [])
    ]
    return {
        "model": run["eval"]["model"],
        "temperature": config.get("temperature"),
        "driftgate": variant(steps, settings),
    }


def _entries(record: Record, setup: dict[str, Any]) -> Iterator[Entry]:
    sample, output = record.values, nested(record.values, "output")
    fields = setup | {"sample_id": sample["id"], "input": sample.get("input")}
    choices = output.get("choices") or [{}]
    message = nested(choices[0], "message")
    # An error beside a reply may be the scorer's, but the reply may also be an agent's draft.
    failure = nested(sample, "error").get("message") or output.get("error")
    if failure or not (message or output.get("completion")):
        yield Entry(record, fields, failure or "no reply was logged")
        return
    usage = nested(output, "usage")
    fields |= {
        "repeat": sample["epoch"],
        "input_tokens": sum(usage.get(key) or 0 for key in _INPUT_TOKENS) or None,
        "output_tokens": usage.get("output_tokens") or None,
        "cost": usage.get("total_cost"),
        "latency_s": output.get("time"),
        "response_id": output.get("response_id") or message.get("id") or sample.get("uuid"),
    }
    for number, choice in enumerate(choices):
        # A solver may set the completion, which then replaces the first choice.
        text = (not number and output.get("completion")) or message_text(nested(choice, "message"))
        # A sample that hit a limit was halted, and its output is the last thing that it said.
        reason = "limit" if sample.get("limit") else choice.get("stop_reason")
        answer = {"response": text, "finish_reason": None if reason == "unknown" else reason}
        shared = one_of_several(fields, number) if len(choices) > 1 else fields
        yield Entry(record, shared | answer)
