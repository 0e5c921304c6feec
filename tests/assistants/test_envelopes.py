import json

import pytest

from evaluator.assistants.envelopes import read_envelope

CAUSE = "The list `free` is empty."


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


CLAUDE_START = {"type": "system", "subtype": "init", "model": "opus", "session_id": "s"}
CLAUDE_TURN = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Looking."}]}}
CLAUDE = {
    "type": "result",
    "subtype": "success",
    "is_error": False,
    "result": CAUSE,
    "total_cost_usd": 0.02,
    "usage": {"input_tokens": 10, "cache_read_input_tokens": 80, "output_tokens": 70},
}
CODEX = [
    {"type": "thread.started", "thread_id": "t"},
    {"type": "turn.started"},
    {"type": "error", "message": "Reconnecting... 1/5"},
    {"type": "item.completed", "item": {"type": "agent_message", "text": "Looking."}},
    {"type": "item.completed", "item": {"type": "agent_message", "text": CAUSE}},
    {"type": "item.completed", "item": {"type": "reasoning", "text": "Hm."}},
    {
        "type": "turn.completed",
        "usage": {"input_tokens": 90, "cached_input_tokens": 80, "output_tokens": 70},
    },
]
GEMINI = {
    "response": CAUSE,
    "stats": {
        "models": {
            "lite": {"tokens": {"prompt": 5, "candidates": 1}},
            "pro": {"tokens": {"prompt": 85, "cached": 80, "candidates": 60, "thoughts": 9}},
        }
    },
}
GEMINI_STREAM = [
    {"type": "init", "session_id": "s", "model": "pro"},
    {"type": "message", "role": "user", "content": "Why?"},
    {"type": "message", "role": "assistant", "content": "Looking.", "delta": True},
    {"type": "tool_use", "tool_name": "read_file"},
    {"type": "tool_result", "status": "error"},
    {"type": "message", "role": "assistant", "content": CAUSE[:9], "delta": True},
    {"type": "message", "role": "assistant", "content": CAUSE[9:], "delta": True},
    {
        "type": "result",
        "status": "success",
        "stats": {"total_tokens": 160, "input_tokens": 90, "output_tokens": 61, "cached": 80},
    },
]


@pytest.mark.parametrize(
    ("output", "cost", "model"),
    [
        (json.dumps(CLAUDE), 0.02, None),
        (json.dumps([CLAUDE_START, CLAUDE_TURN, CLAUDE], indent=2), 0.02, "opus"),
        (lines(CLAUDE_START, CLAUDE_TURN, CLAUDE).replace("\n", "\r\n"), 0.02, "opus"),
        ("Reading prompt from stdin...\n" + lines(*CODEX) + "Shutting down\n", None, None),
        ("Loaded cached credentials.\n" + json.dumps(GEMINI, indent=2), None, "pro"),
        ("Loaded.\n" + lines(GEMINI | {"session_id": "s"}) + "Done in 3s.\n", None, "pro"),
        (lines(*GEMINI_STREAM), None, "pro"),
    ],
)
def test_the_final_message_and_the_usage_are_read(output, cost, model):
    envelope = read_envelope(output)
    assert (envelope.text, envelope.error) == (CAUSE, None)
    cached = sum(used.cached_tokens or 0 for used in envelope.usage)
    assert (envelope.input_tokens, cached, envelope.output_tokens) == (90, 80, 70)
    assert (envelope.cost, envelope.model) == (cost, model)


def test_structured_output_is_the_answer():
    envelope = read_envelope(json.dumps(CLAUDE | {"structured_output": {"category": "other"}}))
    assert json.loads(envelope.text) == {"category": "other"}


def test_subagents_tokens_are_counted():
    used = {"haiku": {"inputTokens": 5, "outputTokens": 1}, "opus": {"outputTokens": 99}}
    envelope = read_envelope(json.dumps(CLAUDE | {"modelUsage": used}))
    assert (envelope.output_tokens, envelope.model) == (100, "opus")


@pytest.mark.parametrize(
    ("output", "said", "cost"),
    [
        (lines(CLAUDE | {"is_error": True, "result": "Credit balance"}), "Credit balance", 0.02),
        (lines(CLAUDE | {"subtype": "error_max_turns", "result": None}), "error_max_turns", 0.02),
        (lines(CLAUDE | {"is_error": True, "errors": ["Over budget"]}), "Over budget", 0.02),
        (lines(CLAUDE | {"result": ""}), "no final message", 0.02),
        (lines(CLAUDE_START, CLAUDE_TURN, CLAUDE)[:-30], "ends before", None),
        (lines(*CODEX[:5], {"type": "turn.failed", "error": {"message": "Quota"}}), "Quota", None),
        (lines(*CODEX[:2], CODEX[3]), "ends before", None),
        (lines({"error": {"type": "Error", "message": "No key", "code": 41}}), "No key", None),
        (lines(GEMINI | {"error": {"message": "Turn limit"}}), "Turn limit", None),
        (lines(*GEMINI_STREAM[:-1]), "ends before", None),
    ],
)
def test_a_failed_run_has_no_answer_and_keeps_its_cost(output, said, cost):
    envelope = read_envelope(output)
    assert said in envelope.error
    assert (envelope.text, envelope.cost) == ("", cost)


@pytest.mark.parametrize(
    "output",
    [
        "",
        CAUSE,
        '{"fault_hypothesis": "x", "type": ["result"]}',
        '{"response": "x"}',
        '{"type": "result", "result": "x"}',
        '{"cause": "x", "error": {"message": "IndexError"}}',
        f"The wrapper got\n{json.dumps(CLAUDE)}\nand read the wrong key.",
        f"It printed:\n```json\n{json.dumps(CLAUDE)}\n```\n{{}}",
        '{"a":' * 100_000,
    ],
    ids=lambda output: output[:20],
)
def test_other_output_is_no_envelope(output):
    assert read_envelope(output) is None


@pytest.mark.parametrize(
    "output",
    [
        '{"type":"result","subtype":"success","is_error":false,"result":"The list is',
        '{\n  "session_id": "5f-1a",\n  "response": "The list is empty.",\n  "stats": {',
    ],
)
def test_an_envelope_that_is_cut_off_is_a_failed_run(output):
    envelope = read_envelope(output)
    assert envelope.text == ""
    assert envelope.error.endswith("failed: its output ends before the run does")


def test_figures_that_are_no_amounts_are_unknown():
    odd = {"total_cost_usd": float("nan"), "usage": {"input_tokens": "9", "output_tokens": -1}}
    envelope = read_envelope(json.dumps(CLAUDE | odd))
    assert (envelope.cost, envelope.input_tokens, envelope.output_tokens) == (None, None, None)
