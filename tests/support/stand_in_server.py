"""An OpenAI-compatible server on 127.0.0.1 that records requests and fails on demand.

It stands in for a provider in tests and benchmarks. Its replies are synthetic.

    with StandInServer(lambda request: error(503) if request.number == 2 else None) as server:
        driftgate("sweep", *server.options())

The function is given each `Request`. It returns None for `skeleton_reply(request)`, a string or a
dict for the model's text, or a `Completion`, `Response`, `Reset` or `Stall`.
"""

import argparse
import json
import random
import re
import socket
import struct
import sys
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    number: int
    """Counted from 1, in order of arrival."""
    body: dict
    headers: dict[str, str]
    """With lower-case names."""
    path: str
    arrived: float
    in_flight: int
    """How many requests were open when it arrived, itself included."""

    @property
    def text(self) -> str:
        """The text of all its messages."""
        parts = []
        for message in self.body.get("messages", []):
            content = message["content"]
            blocks = [{"text": content}] if isinstance(content, str) else content
            parts += [block.get("text", "") for block in blocks]
        return "\n".join(parts)

    @property
    def schema(self) -> dict | None:
        if tools := self.body.get("tools"):
            return tools[0].get("function", {}).get("parameters")
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")


@dataclass
class Completion:
    content: str | dict | None
    finish_reason: str = "stop"
    response_id: str | None = None
    model: str | None = None
    refusal: str | None = None
    usage: tuple[int, int] | None = (100, 50)
    headers: dict[str, str] = field(default_factory=dict)
    fields: dict = field(default_factory=dict)
    """Added to the body, or put in place of its own."""


@dataclass
class Response:
    status: int
    body: str
    headers: dict[str, str] = field(default_factory=dict)


class Reset:
    """Drop the connection without a word."""


@dataclass
class Stall:
    """Say nothing for this long, then drop the connection."""

    seconds: float = 60


def error(status, message="The server had an error.", code=None, headers=None) -> Response:
    body = {"error": {"message": message, "type": code, "param": None, "code": code}}
    return Response(status, json.dumps(body), headers or {})


def rate_limited(retry_after_s) -> Response:
    headers = {"Retry-After": str(retry_after_s)}
    return error(429, "Rate limit reached.", "rate_limit_exceeded", headers)


def skeleton(**changes) -> dict:
    """A valid answer. Its evidence is found only in a sample that holds that line."""
    return {
        "fault_hypothesis": "The item has no sku, so reading its price fails.",
        "category": "input_validation",
        "fault_location": "cart.js:14",
        "evidence_from_stack": ["at totalFor (cart.js:14:22)"],
        "counter_evidence": [],
        "verification_code": "assert(item.sku !== undefined)",
        "confidence": 0.7,
    } | changes


_FRAME = re.compile(r'^\s*(at .+|File ".+", line \d+.*)$', re.MULTILINE)
_CAUSES = {
    "input_validation": "the caller sends no {0}, and {1} reads it without a check",
    "async_handling": "{0} is a promise that {1} never awaits",
    "type_misuse": "{0} is a string where {1} expects a list",
    "environment_dependency": "the variable behind {0} is unset where {1} is deployed",
}


def skeleton_reply(request: Request) -> dict:
    """The same answer every time: it cites the prompt's first frame, in the fields asked for."""
    frames = _FRAME.findall(request.text)
    return _as_asked(request, skeleton(evidence_from_stack=frames[:1] or ["no frame"]))


def varied_reply(request: Request) -> dict:
    """A different answer each time, of a real one's length, that quotes the prompt's frames."""
    chance = random.Random(request.number)
    frames = _FRAME.findall(request.text) or ["no frame"]
    names = re.findall(r"[A-Za-z_]{4,}", " ".join(frames))
    value, place, other = (chance.choice(names) for _ in range(3))
    category = chance.choice(list(_CAUSES))
    answer = skeleton(
        fault_hypothesis=f"In {other}, {_CAUSES[category].format(value, place)}. This happens on "
        f"about one call in {chance.randrange(2, 5000)}, and the error then surfaces in {place}.",
        category=category,
        evidence_from_stack=chance.sample(frames, min(len(frames), chance.randint(1, 3))),
        counter_evidence=chance.sample(frames, chance.randint(0, 1)),
        verification_code=f"console.log({value}); assert({place}.length > {request.number})",
        confidence=chance.randrange(40, 100) / 100,
    )
    return _as_asked(request, answer)


class PromptCache:
    """A `respond` by OpenAI's and Anthropic's rules: a prompt of 1,024 tokens is cached once a
    reply to it has begun, and at Anthropic only as far as its mark."""

    def __init__(self) -> None:
        self.hits = 0
        self._cached_at: dict[str, float] = {}

    def __call__(self, request: Request):
        anthropic = request.path.endswith("/messages")
        tokens, hit = len(request.text) // 4, False
        marked = not anthropic or "cache_control" in request.body["messages"][-1]["content"][-1]
        if kept := marked and tokens >= 1024:
            prompt = json.dumps(request.body)
            hit = self._cached_at.setdefault(prompt, time.monotonic()) <= request.arrived
        self.hits += hit
        if not anthropic:
            usage = {"prompt_tokens": tokens, "completion_tokens": 50}
            details = {"prompt_tokens_details": {"cached_tokens": tokens * hit}}
            return Completion(varied_reply(request), fields={"usage": usage | details})
        kind = "cache_read_" if hit else "cache_creation_" if kept else ""
        usage = {"input_tokens": 0, "output_tokens": 50} | {f"{kind}input_tokens": tokens}
        content = [{"type": "text", "text": json.dumps(varied_reply(request))}]
        message = {"id": f"msg_{request.number}", "role": "assistant", "stop_reason": "end_turn"}
        message |= {"model": request.body["model"], "content": content, "usage": usage}
        return Response(200, json.dumps(message))


def _as_asked(request: Request, answer: dict) -> dict:
    asked = (request.schema or {}).get("properties", answer)
    if "hypotheses" in asked:
        return {"hypotheses": [answer, answer | {"category": "type_misuse"}]}
    return {name: value for name, value in answer.items() if name in asked} or answer


def completion_body(request: Request, completion: Completion) -> str:
    content = completion.content
    text = json.dumps(content) if isinstance(content, dict) else content
    message = {"role": "assistant", "content": text, "refusal": completion.refusal}
    if tools := request.body.get("tools"):
        function = {"name": tools[0]["function"]["name"], "arguments": text}
        call = {"id": "call_1", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    body = {
        "id": completion.response_id or f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": completion.model or request.body.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": completion.finish_reason}],
    }
    if completion.usage:
        read, written = completion.usage
        body["usage"] = {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        }
    return json.dumps(body | completion.fields)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.deliver(self.server.handle_call(body, headers, self.path))

    def deliver(self, outcome):
        if isinstance(outcome, Response):
            self._send(outcome)
        else:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True

    def _send(self, response: Response):
        payload = response.body.encode()
        self.send_response(response.status)
        for name, value in ({"Content-Type": "application/json"} | response.headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *arguments):
        pass


class StandInServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, respond: Callable | None = None, *, key=None, delay_s=0.0, record=True):
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond = respond or skeleton_reply
        self.key = key
        self.delay_s = delay_s
        self.requests: list[Request] = []
        self.count = 0
        self._record = record
        self._in_flight = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/v1"

    def options(self, model="openai/stand-in") -> list[str]:
        """The command-line options that name this server's model."""
        return ["--model", model, "--api-base", self.url]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        # Tests kill their clients on purpose.
        if not isinstance(sys.exception(), ConnectionError | json.JSONDecodeError):
            super().handle_error(request, client_address)

    def handle_call(self, body: dict, headers: dict[str, str], path: str):
        with self._lock:
            self.count += 1
            self._in_flight += 1
            request = Request(self.count, body, headers, path, time.monotonic(), self._in_flight)
            if self._record:
                self.requests.append(request)
        try:
            self._closing.wait(self.delay_s)
            return self._outcome(request)
        finally:
            with self._lock:
                self._in_flight -= 1

    def _outcome(self, request: Request):
        given = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.key is not None and given != self.key:
            # Some providers repeat the key that they were given.
            return error(401, f"Incorrect API key provided: {given}.", "invalid_api_key")
        outcome = self.respond(request)
        if outcome is None:
            outcome = skeleton_reply(request)
        if isinstance(outcome, str | dict):
            outcome = Completion(outcome)
        if isinstance(outcome, Completion):
            return Response(200, completion_body(request, outcome), outcome.headers)
        if isinstance(outcome, Stall):
            self._closing.wait(outcome.seconds)
        return outcome


def main() -> None:
    """Serve varied replies in a process of its own, until standard input closes."""
    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("--delay", type=float, default=0.0)
    with StandInServer(varied_reply, delay_s=parser.parse_args().delay, record=False) as server:
        print(server.url, flush=True)
        sys.stdin.read()
        print(server.count, flush=True)


if __name__ == "__main__":
    main()
