"""A scripted model server on 127.0.0.1, which speaks the APIs of the three coding agents.

It has the agent call some tools, one a turn, and then gives a final message. It is no model.
"""

import json
import threading
from collections.abc import Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
ToolCall = tuple[str, Json]

# The tokens of every turn. The input includes those that are cached.
INPUT, CACHED, OUTPUT = 1000, 400, 50


class AgentStandIn(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script([], "")
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, calls: Sequence[ToolCall], ending: str | int) -> None:
        """`ending` is the final message, or the HTTP status of an error."""
        self.calls, self.ending = calls, ending
        self.requests: list[Json] = []


class _Handler(BaseHTTPRequestHandler):
    server: AgentStandIn

    def log_message(self, *_: Any) -> None:
        pass

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next((api for api in _APIS if api[0] in self.path), None)
        if api is None or "count_tokens" in self.path:
            self._send_error(404)
            return
        _, result_marker, events = api
        self.server.requests.append(request)
        turn = json.dumps(request).count(result_marker)
        step = [*self.server.calls, self.server.ending][min(turn, len(self.server.calls))]
        if isinstance(step, int):
            self._send_error(step)
            return
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in events(request, step, f"call_{turn}")
        )
        self._send(200, "text/event-stream", stream)

    def _send_error(self, status: int) -> None:
        kind = "authentication_error" if status == 401 else "invalid_request_error"
        message = "API key not valid." if status == 401 else "Refused by the stand-in."
        error = {"type": kind, "code": status, "message": message}
        self._send(status, "application/json", json.dumps({"type": "error", "error": error}))

    def _send(self, status: int, content_type: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())


def _anthropic(request: Json, step: ToolCall | str, call_id: str) -> Iterator[Json]:
    usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "content": []}
    block: Json
    if isinstance(step, str):
        block, stop = {"type": "text", "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": step}
    else:
        block, stop = {"type": "tool_use", "id": call_id, "name": step[0], "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    message |= {"model": request["model"]}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": stop},
        "usage": {"output_tokens": OUTPUT},
    }
    yield {"type": "message_stop"}


def _openai(_: Json, step: ToolCall | str, call_id: str) -> Iterator[Json]:
    item: Json
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "role": "assistant", "content": content}
    else:
        item = {"type": "function_call", "call_id": call_id, "name": step[0]}
        item["arguments"] = json.dumps(step[1])
    usage = {
        "input_tokens": INPUT,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": 10},
        "total_tokens": INPUT + OUTPUT,
    }
    yield {"type": "response.created", "response": {"id": call_id}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": call_id, "usage": usage}}


def _google(_: Json, step: ToolCall | str, __: str) -> Iterator[Json]:
    part: Json = {"text": step}
    if not isinstance(step, str):
        part = {"functionCall": {"name": step[0], "args": step[1]}}
    usage = {
        "promptTokenCount": INPUT,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT - 10,
        "thoughtsTokenCount": 10,
        "totalTokenCount": INPUT + OUTPUT,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": usage}


# Each API's path, the text that marks a tool's result in a request, and its events.
_APIS = (
    ("/messages", '"type": "tool_result"', _anthropic),
    ("/responses", '"type": "function_call_output"', _openai),
    (":streamGenerateContent", '"functionResponse":', _google),
)
