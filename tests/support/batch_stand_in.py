"""OpenAI's and Anthropic's batch APIs on 127.0.0.1, held to the types of their own SDKs.

What it is sent must fit the SDK's request types, and what it says is built by the SDK's models.
`respond` is as for `StandInServer`, and may also return `EXPIRED` or `LOST`. Replies are synthetic.
"""

import json
import random
import re
import time
from dataclasses import dataclass
from email.parser import BytesParser
from functools import cache
from urllib.parse import parse_qsl, urlsplit

from anthropic.types.messages import MessageBatch, MessageBatchIndividualResponse
from anthropic.types.messages.batch_create_params import Request as AnthropicRequest
from openai.types import Batch as OpenAIBatch
from openai.types import BatchCreateParams
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from tests.support.stand_in_server import (
    Completion,
    Handler,
    Request,
    Response,
    StandInServer,
    completion_body,
    error,
    skeleton_reply,
)

EXPIRED, LOST = object(), object()
"""`LOST` is answered and billed, but left out of the results."""

_adapter = cache(TypeAdapter)


def fits(kind, value):
    """Validating drops an unknown key, and reads an `Iterable` only when it is walked."""

    def walked(part):
        if isinstance(part, dict):
            return {name: walked(one) for name, one in part.items()}
        return part if isinstance(part, str | int | float | None) else [*map(walked, part)]

    assert walked(_adapter(kind).validate_python(value)) == value


@dataclass
class HeldBatch:
    id: str
    requests: dict[str, dict]
    headers: dict[str, str]
    size_in_bytes: int
    file_id: str | None = None
    outcomes: dict[str, object] | None = None
    refusal: dict | None = None
    cancelled: bool = False


class _BatchHandler(Handler):
    def do_GET(self):
        self._serve(b"")

    def do_DELETE(self):
        self._serve(b"")

    def do_POST(self):
        if self.path.endswith("/chat/completions"):
            super().do_POST()
        else:
            self._serve(self.rfile.read(int(self.headers["Content-Length"])))

    def _serve(self, body):
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.deliver(self.server.serve(f"{self.command} {self.path}", headers, body))


class BatchStandIn(StandInServer):
    def __init__(self, respond=None, **settings):
        super().__init__(respond, **settings)
        self.RequestHandlerClass = _BatchHandler
        self.batches: list[HeldBatch] = []
        self.files: dict[str, bytes] = {}
        self.filenames: dict[str, str] = {}
        self.deleted: set[str] = set()
        self.billed: list[Completion] = []
        self.running = False
        """While it is true, no batch ends."""
        self.refuse = lambda batch: None
        """Gives the error with which OpenAI fails a batch whole."""
        self.intercept = lambda call, serve: serve()
        self.page_size = 100
        self._asked = 0

    def options(self, model="openai/stand-in"):
        base = self.url.removesuffix("/v1") if "anthropic/" in model else self.url
        return ["--model", model, "--api-base", base]

    @property
    def sizes(self):
        return [len(batch.requests) for batch in self.batches]

    def serve(self, call, headers, body):
        given = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if self.key is not None and given != self.key:
            return error(401, f"Incorrect API key provided: {given}.", "invalid_api_key")
        return self.intercept(call.partition("?")[0], lambda: self._route(call, headers, body))

    def _route(self, call, headers, body):
        method, path = call.split()
        address = urlsplit(path)
        anthropic = "/messages/" in path
        assert not anthropic or headers["anthropic-version"]
        match method, *address.path.replace("/messages/", "/").split("/")[2:]:
            case "POST", "files":
                return self._upload(headers, body)
            case "POST", "batches":
                batch = (self._from_anthropic if anthropic else self._from_openai)(headers, body)
                assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in batch.requests)
                self.batches.append(batch)
                return _json(self._described(batch))
            case "GET", "batches":
                return self._page(
                    dict(parse_qsl(address.query)).get("after_id" if anthropic else "after")
                )
            case "GET", "files":
                kept = [name for name in self.filenames if name in self.files]
                return _json({"data": [{"id": n, "filename": self.filenames[n]} for n in kept]})
            case "DELETE", "files", name if name in self.files:
                del self.files[name]
                self.deleted.add(name)
                return _json({"id": name, "object": "file", "deleted": True})
            case "GET", "files", name, "content" if name in self.files:
                return Response(200, self.files[name].decode())
            case "GET", "batches", name, *results if batch := self._named(name):
                self._run(batch)
                return self._anthropic_results(batch) if results else _json(self._described(batch))
        return error(404, "No such object.")

    def _named(self, name):
        return next((batch for batch in self.batches if batch.id == name), None)

    def _upload(self, headers, body):
        form = BytesParser().parsebytes(
            f"Content-Type: {headers['content-type']}\n\n".encode() + body
        )
        parts = {
            one.get_param("name", header="content-disposition"): one for one in form.get_payload()
        }
        assert parts["purpose"].get_payload() == "batch"
        assert parts["file"].get_filename().endswith(".jsonl")
        name = f"file-{len(self.filenames)}"
        self.filenames[name] = parts["file"].get_filename()
        self.files[name] = parts["file"].get_payload(decode=True)
        return _json({"id": name, "object": "file"})

    def _from_openai(self, headers, body):
        order = json.loads(body)
        fits(BatchCreateParams, order)
        file = self.files[order["input_file_id"]]
        lines = [json.loads(line) for line in file.splitlines()]
        for line in lines:
            assert (line["method"], line["url"]) == ("POST", order["endpoint"])
            fits(CompletionCreateParamsNonStreaming, line["body"])
        requests = {line["custom_id"]: line["body"] for line in lines}
        assert len(requests) == len(lines)
        name = f"batch_{len(self.batches)}"
        return HeldBatch(name, requests, headers, len(file), order["input_file_id"])

    def _from_anthropic(self, headers, body):
        [lines] = json.loads(body).values()
        for line in lines:
            fits(AnthropicRequest, line)
        requests = {line["custom_id"]: line["params"] for line in lines}
        assert len(requests) == len(lines)
        return HeldBatch(f"msgbatch_{len(self.batches)}", requests, headers, len(body))

    def _page(self, after):
        newest_first = self.batches[::-1]
        rest = newest_first[newest_first.index(self._named(after)) + 1 :] if after else newest_first
        for batch in rest:
            self._run(batch)
        data = [self._described(batch) for batch in rest[: self.page_size]]
        return _json({"data": data, "has_more": len(rest) > self.page_size})

    def _run(self, batch):
        if self.running or batch.outcomes is not None:
            return
        batch.refusal, outcomes = self.refuse(batch), []
        for name, body in () if batch.refusal else batch.requests.items():
            self._asked += 1
            request = Request(self._asked, body, batch.headers, "", time.monotonic(), 0)
            outcome = self.respond(request) or skeleton_reply(request)
            outcome = Completion(outcome) if isinstance(outcome, str | dict) else outcome
            if outcome is LOST or isinstance(outcome, Completion):
                self.billed.append(outcome)
            outcomes.append((name, (request, outcome)))
        random.Random(0).shuffle(outcomes)
        batch.outcomes = dict(outcomes)

    def _described(self, batch):
        outcomes = [outcome for _, outcome in (batch.outcomes or {}).values()]
        good = sum(one is LOST or isinstance(one, Completion) for one in outcomes)
        expired, ended = outcomes.count(EXPIRED), batch.outcomes is not None
        if batch.file_id:
            return self._openai_batch(batch, good, len(outcomes) - good, expired)
        counts = {"succeeded": good, "errored": len(outcomes) - good - expired, "expired": expired}
        return MessageBatch(
            id=batch.id,
            type="message_batch",
            created_at=time.time(),
            expires_at=time.time() + 86400,
            cancel_initiated_at=time.time() if batch.cancelled else None,
            processing_status="ended" if ended else "in_progress",
            request_counts=counts
            | {"canceled": 0, "processing": 0 if ended else len(batch.requests)},
            results_url=f"{self.url}/messages/batches/{batch.id}/results" if ended else None,
        ).model_dump(mode="json")

    def _openai_batch(self, batch, good, failed, expired):
        files = {"output": [], "error": []}
        for name, (request, outcome) in (batch.outcomes or {}).items():
            if outcome is not LOST:
                line = {"id": "r", "custom_id": name} | _openai_result(request, outcome)
                files["output" if isinstance(outcome, Completion) else "error"].append(line)
        for kind, lines in files.items():
            name = f"{kind}-{batch.id}"
            if (good if kind == "output" else failed) and name not in self.deleted:
                self.files[name] = _lines(lines).encode()
        ending = "failed" if batch.refusal else "expired" if expired else "completed"
        ending = "cancelled" if batch.cancelled else ending
        return OpenAIBatch(
            id=batch.id,
            object="batch",
            endpoint="/v1/chat/completions",
            completion_window="24h",
            created_at=int(time.time()),
            input_file_id=batch.file_id,
            status="in_progress" if batch.outcomes is None else ending,
            request_counts={"total": len(batch.requests), "completed": good, "failed": failed},
            output_file_id=f"output-{batch.id}" if good else None,
            error_file_id=f"error-{batch.id}" if failed else None,
            errors={"data": [batch.refusal]} if batch.refusal else None,
        ).model_dump(mode="json")

    def _anthropic_results(self, batch):
        lines = (
            MessageBatchIndividualResponse(custom_id=name, result=_anthropic_result(*pair))
            for name, pair in batch.outcomes.items()
            if pair[1] is not LOST
        )
        return Response(200, _lines(line.model_dump(mode="json") for line in lines))


def _openai_result(request, outcome):
    if outcome is EXPIRED:
        message = "This request could not be executed before the completion window expired."
        return {"response": None, "error": {"code": "batch_expired", "message": message}}
    if isinstance(outcome, Response):
        status, body = outcome.status, json.loads(outcome.body)
    else:
        status, body = 200, json.loads(completion_body(request, outcome))
        if outcome.finish_reason != "error":
            ChatCompletion.model_validate(body)
    return {"response": {"status_code": status, "request_id": "q", "body": body}, "error": None}


def _anthropic_result(request, outcome):
    if outcome is EXPIRED:
        return {"type": "expired"}
    if isinstance(outcome, Response):
        kind = "invalid_request_error" if outcome.status == 400 else "api_error"
        said = {"type": kind, "message": json.loads(outcome.body)["error"]["message"]}
        return {"type": "errored", "error": {"type": "error", "error": said}}
    block = {"type": "text", "text": json.dumps(outcome.content, ensure_ascii=False)}
    if tools := request.body.get("tools"):
        block = {"type": "tool_use", "id": "t", "name": tools[0]["name"], "input": outcome.content}
    message = {
        "id": f"msg_{request.number}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": [block],
        "stop_reason": "max_tokens" if outcome.finish_reason == "length" else "end_turn",
        "usage": dict(zip(("input_tokens", "output_tokens"), outcome.usage, strict=True)),
    }
    return {"type": "succeeded", "message": message}


def _json(body):
    return Response(200, json.dumps(body))


def _lines(lines):
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
