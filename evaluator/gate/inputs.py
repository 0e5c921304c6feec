"""What a caller hands to the gate: the setup to ask, a crash, and perhaps answers to it."""

import json
import logging
import traceback
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from evaluator.answers.answer import RawAnswer
from evaluator.assistants.base import Reply, one_line
from evaluator.assistants.config import build_setup, load_config
from evaluator.assistants.envelopes import read_envelope, with_envelope_usage
from evaluator.assistants.kinds import instructions_digest
from evaluator.code.checkout import Checkout
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample
from evaluator.gate.policy import Policy
from evaluator.inputs.rows import Record
from evaluator.loading.samples import read_crashes
from evaluator.results.answer_rows import parse_row
from evaluator.setups.setup import Setup

log = logging.getLogger(__name__)

GivenCrash = str | bytes | BaseException | Mapping[str, Any] | Sample
GivenAnswer = str | Mapping[str, Any] | Sequence[Mapping[str, Any]] | None

_IMPORT_KEYS = ("response", "hypothesis", "locations", "patch")


def read_crash(crash: GivenCrash, checkout: Checkout | None, redact: bool) -> Sample:
    if isinstance(crash, Sample):
        # A rubric would only cost a judge's requests.
        return crash.changed(rubric=())
    if isinstance(crash, BaseException):
        crash = "".join(traceback.format_exception(crash))
    elif isinstance(crash, Mapping):
        crash = json.dumps({"id": "crash", **crash})
    elif not isinstance(crash, str | bytes):
        raise InputError(
            f"a crash is text, bytes, an exception or a dict, not {type(crash).__name__}"
        )
    return last_crash(read_crashes(crash, repo=checkout, redact=redact))


def last_crash(crashes: list[Sample]) -> Sample:
    if len(crashes) > 1:
        log.info("There are %d crashes in the input. This is about the last.", len(crashes))
    return crashes[-1]


def read_given_answers(
    answers: Iterable[GivenAnswer], setup: Setup
) -> tuple[list[RawAnswer], set[str]]:
    """Returns the replies, and the models that imported rows among them name.

    None, or a coding agent's error, stands for a request that failed, which is no answer.
    """
    if isinstance(answers, str | bytes | Mapping):
        raise InputError("the answers are a list, with one reply for each request")
    raws: list[RawAnswer] = []
    models: set[str] = set()
    for answer in answers:
        if answer is None:
            continue
        raw = _raw(len(raws) + 1, answer, setup)
        if (envelope := read_envelope(raw.reply.text)) and envelope.error:
            log.warning("A request failed, and is no answer. %s", one_line(envelope.error)[:200])
            continue
        raws.append(raw)
        if isinstance(answer, Mapping) and _is_row(answer, setup) and answer.get("model"):
            models.add(str(answer["model"]).strip())
    return raws, models


def _is_row(answer: Mapping[str, Any], setup: Setup) -> bool:
    """Whether it has the keys of an import, and is not the assistant's own JSON."""
    own_shape = setup.answer_map or "fault_hypothesis" in answer
    return not own_shape and any(answer.get(key) is not None for key in _IMPORT_KEYS)


def _raw(repeat: int, answer: object, setup: Setup) -> RawAnswer:
    if isinstance(answer, str):
        return RawAnswer(repeat, with_envelope_usage(Reply(answer)))
    # Gemini CLI's envelope has a `response` too, but is not a row.
    if isinstance(answer, Mapping | list):
        text = json.dumps(dict(answer) if isinstance(answer, Mapping) else answer, default=str)
        if read_envelope(text):
            return RawAnswer(repeat, with_envelope_usage(Reply(text)))
    if not isinstance(answer, Mapping):
        raise InputError(
            f"answer {repeat} has the type {type(answer).__name__}; give its text, or a dict"
        )
    if not _is_row(answer, setup):
        return RawAnswer(repeat, Reply(json.dumps(dict(answer), default=str)))
    row = {**answer, "sample_id": "crash", "model": setup.model}
    try:
        parsed = parse_row(Record("answers", repeat, row, from_spreadsheet=False))
        return parsed.as_raw(repeat, setup)
    except InputError as error:
        raise InputError(f"answer {repeat}: {error}") from None


def named_setup(
    model: str | None,
    api_base: str | None,
    config: Path | str | None,
    setup: Setup | str | None,
    policy: Policy | None,
    api_key_env: str | None = None,
) -> Setup | None:
    if model and (config or setup):
        raise InputError("give a model, or a config and one of its setups, but not both")
    if api_base and not model:
        raise InputError("api_base needs a model")
    if api_key_env and not model:
        raise InputError("api_key_env needs a model")
    if model:
        return build_setup({"model": model, "api_base": api_base, "api_key_env": api_key_env})
    if isinstance(setup, Setup):
        return setup
    if config:
        return one_setup(load_config(Path(config), [setup] if setup else []), policy)
    if setup:
        raise InputError(f"the setup {setup!r} is a name in a config: give the config too")
    return None


def one_setup(setups: Sequence[Setup], policy: Policy | None) -> Setup:
    """The only one, or the one that the policy names."""
    named = [setup for setup in setups if policy and setup.name == policy.setup.name]
    if len(named or setups) > 1:
        names = ", ".join(setup.name for setup in setups)
        raise InputError(f"a gate asks one setup; choose among {names}")
    return (named or setups)[0]


def checked_setup(setup: Setup, policy: Policy | None) -> Setup:
    if setup.prompt_arm.answers_per_request > 1:
        raise InputError(
            f"the arm {setup.arm} gives several answers in one reply, so their agreement is no "
            "evidence; choose another arm"
        )
    if policy:
        policy.require_setup(setup, instructions_digest(setup))
    return setup


def setup_to_ask(named: Setup | None, policy: Policy | None) -> Setup:
    """The named setup, else the policy's own if that can be rebuilt safely."""
    if named:
        if policy and policy.setup.imported:
            log.warning(
                "The policy was made from imported answers. It holds only if they were asked with "
                "this prompt and these parameters, which cannot be checked."
            )
        return named
    if policy is None:
        raise InputError("this gate has no model to ask: name one, or call decide() with answers")
    if obstacle := policy.setup.obstacle_to_asking():
        raise InputError(
            f"the policy is for the setup {policy.setup.name}, but {obstacle}; "
            "name the setup by its model or its config"
        )
    return checked_setup(policy.setup.as_setup(), policy)
