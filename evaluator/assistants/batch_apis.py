"""OpenAI's and Anthropic's batch APIs, as they are spoken over HTTP. Nothing here retries."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, ClassVar, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from evaluator.assistants.base import AskError, Failure, UnreachableError
from evaluator.assistants.failures import ProviderError, failure_of

RESULTS_KEPT = timedelta(days=29)
"""By Anthropic. OpenAI keeps them a day longer."""
_CLOCKS_MAY_DIFFER = timedelta(days=1)
_PAGE = 100
_certificates = cache(httpx.create_ssl_context)


class NotTakenError(AskError):
    """The provider turned the call down, so it did nothing."""

    status = 0


@dataclass(frozen=True)
class Standing:
    """How far a batch has got."""

    id: str
    ended: bool
    done: int
    succeeded: int
    results: tuple[str, ...] = ()
    """The addresses of its files of results."""
    refusal: ProviderError | None = None
    """Why the batch was turned down whole."""
    cancelled: bool = False
    """Someone has cancelled it. It may take some minutes more to end."""
    files: tuple[str, ...] = ()
    """The ids of its files of results, which stay in the account until they are deleted."""


@dataclass(frozen=True)
class Result:
    name: str
    outcome: dict[str, Any] | ProviderError
    """A reply, in the shape of a chat completion, or why there is none."""


class Undecided:
    """A batch is still running that may or may not be the one sought."""


class BatchApi(ABC):
    path: ClassVar[str]
    """Where the provider's single requests go. A batch's own addresses stand beside it."""
    most_requests: ClassVar[int]
    most_bytes: ClassVar[int]

    def __init__(
        self, base: str, headers: Mapping[str, str], timeout_s: float, mask: Callable[[str], str]
    ) -> None:
        self._base, self._mask = base, mask
        self._timeout_s = timeout_s
        self.headers = dict(headers)

    @abstractmethod
    def line(self, name: str, body: bytes) -> bytes:
        """One request, as it stands in a batch."""

    async def upload(self, token: str, lines: Sequence[bytes]) -> str | None:
        """The free first step, where there is one. It returns what `create` and `find` need."""
        return None

    async def find_uploads(self, token: str) -> list[str]:
        """The ids of the files left by an `upload` that was never answered."""
        return []

    async def delete_file(self, file_id: str) -> None:
        try:
            async with self._response("DELETE", f"/files/{quote(file_id, safe='')}"):
                pass
        except NotTakenError as error:
            if error.status != 404:
                raise

    @abstractmethod
    async def create(self, token: str, lines: Sequence[bytes], upload: str | None) -> str:
        """The step that is paid for. It returns the provider's id for the batch."""

    @abstractmethod
    async def find(
        self, token: str, size: int, upload: str | None, since: datetime, known: Collection[str]
    ) -> str | Undecided | None:
        """The id of a batch whose `create` was never answered. `known` ids are of others."""

    @abstractmethod
    async def standing(self, batch_id: str) -> Standing: ...

    @abstractmethod
    def _result(self, line: dict[str, Any]) -> dict[str, Any] | ProviderError: ...

    async def results(self, address: str) -> AsyncGenerator[Result, None]:
        """A line that cannot be read is left out, and its request then counts as unanswered."""
        async with self._response("GET", address) as response:
            # Not `aiter_lines`, which also breaks at characters that a JSON string may hold.
            rest = b""
            async for chunk in response.aiter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                for result in filter(None, map(self._read_line, lines)):
                    yield result
            if last := self._read_line(rest):
                yield last

    def _read_line(self, line: bytes) -> Result | None:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            fields = json.loads(line)
            return Result(str(fields["custom_id"]), self._result(fields))
        return None

    def _error(self, status: int | None, body: object) -> ProviderError:
        return ProviderError.of_response(status, self._mask(json.dumps(body)), {})

    async def _listed(self, path: str, cursor: str, since: datetime) -> AsyncIterator[Any]:
        """The account's batches, the newest first, back to those that are too old to matter."""
        after: dict[str, str] = {}
        while True:
            page = await self._call(_Page, "GET", path, params={"limit": _PAGE} | after)
            for batch in page.data:
                yield batch
            if not (page.has_more and page.data):
                return
            if page.data[-1].created_at.astimezone(UTC) < since - _CLOCKS_MAY_DIFFER:
                return
            after = {cursor: page.data[-1].id}

    async def _call(self, shape: "type[_Shape]", method: str, path: str, **sent: Any) -> "_Shape":
        async with self._response(method, path, **sent) as response:
            body = await response.aread()
        try:
            return shape.model_validate_json(body)
        except ValidationError:
            said = ProviderError.of_response(None, self._mask(response.text), {}).message
            raise AskError(f"not a batch API's reply: {said}", Failure.TRANSIENT) from None

    @asynccontextmanager
    async def _response(self, method: str, path: str, **sent: Any) -> AsyncIterator[httpx.Response]:
        address = path if "://" in path else self._base + path
        sent["headers"] = self.headers | sent.get("headers", {})
        try:
            async with (
                httpx.AsyncClient(timeout=self._timeout_s, verify=_certificates()) as client,
                client.stream(method, address, **sent) as response,
            ):
                if not response.is_success:
                    await response.aread()
                    raise self._failure(response)
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise UnreachableError(f"no connection: {error}", Failure.TRANSIENT) from None
        except (httpx.LocalProtocolError, UnicodeEncodeError):
            message = "the API key or a header holds a character that cannot be sent"
            raise NotTakenError(message, Failure.BAD_SETUP) from None
        except httpx.HTTPError as error:
            message = f"the request failed: {self._mask(str(error)) or type(error).__name__}"
            raise AskError(message, Failure.TRANSIENT) from None

    def _failure(self, response: httpx.Response) -> AskError:
        status = response.status_code
        body = self._mask(response.text) or f"HTTP {status}"
        error = ProviderError.of_response(status, body, response.headers)
        failure = failure_of(error)
        if not (error.is_refusal or status in (429, 529)):
            return failure
        # What is refused here is the batch, and never one sample.
        kind = Failure.BAD_SETUP if failure.failure is Failure.BAD_SAMPLE else failure.failure
        refused = NotTakenError(str(failure), kind, failure.retry_after_s)
        refused.status = status
        return refused


class _Named(BaseModel):
    id: str


class _Batch(_Named):
    """The fields that we read of either provider's batch."""

    created_at: datetime
    request_counts: dict[str, int] | None = None
    status: str | None = None
    input_file_id: str | None = None
    output_file_id: str | None = None
    error_file_id: str | None = None
    errors: dict[str, Any] | None = None
    processing_status: str | None = None
    results_url: str | None = None
    cancel_initiated_at: str | None = None


class _Page(BaseModel):
    data: list[_Batch]
    has_more: bool = False


class _File(_Named):
    filename: str | None = None


class _Files(BaseModel):
    data: list[_File]


_Shape = TypeVar("_Shape", bound=BaseModel)


class OpenAIBatches(BatchApi):
    path = "/chat/completions"
    most_requests = 50_000
    most_bytes = 200_000_000
    _ENDPOINT = "/v1/chat/completions"

    def line(self, name: str, body: bytes) -> bytes:
        envelope = json.dumps({"custom_id": name, "method": "POST", "url": self._ENDPOINT})
        return b'%s, "body": %s}\n' % (envelope[:-1].encode(), body)

    async def upload(self, token: str, lines: Sequence[bytes]) -> str:
        file = {"file": (f"driftgate-{token}.jsonl", b"".join(lines), "application/jsonl")}
        return (
            await self._call(_Named, "POST", "/files", data={"purpose": "batch"}, files=file)
        ).id

    async def find_uploads(self, token: str) -> list[str]:
        # A page holds the 10,000 newest.
        files = await self._call(_Files, "GET", "/files", params={"purpose": "batch"})
        return [file.id for file in files.data if file.filename == f"driftgate-{token}.jsonl"]

    async def create(self, token: str, lines: Sequence[bytes], upload: str | None) -> str:
        order = {
            "input_file_id": upload,
            "endpoint": self._ENDPOINT,
            "completion_window": "24h",
            "metadata": {"driftgate": token},
        }
        return (await self._call(_Named, "POST", "/batches", json=order)).id

    async def find(
        self, token: str, size: int, upload: str | None, since: datetime, known: Collection[str]
    ) -> str | None:
        async for batch in self._listed("/batches", "after", since):
            if batch.input_file_id == upload and batch.id not in known:
                return str(batch.id)
        return None

    async def standing(self, batch_id: str) -> Standing:
        batch = await self._call(_Batch, "GET", f"/batches/{quote(batch_id)}")
        counts, files = batch.request_counts or {}, (batch.output_file_id, batch.error_file_id)
        ended = batch.status in ("completed", "failed", "expired", "cancelled")
        if ended and counts.get("completed") and not batch.output_file_id:
            raise AskError(f"the batch {batch_id} has no file of results yet", Failure.TRANSIENT)
        first_error = next(iter((batch.errors or {}).get("data") or ()), "the batch failed")
        return Standing(
            batch.id,
            ended,
            counts.get("completed", 0) + counts.get("failed", 0),
            counts.get("completed", 0),
            tuple(f"/files/{quote(file)}/content" for file in files if file),
            self._error(None, {"error": first_error}) if batch.status == "failed" else None,
            cancelled=batch.status in ("cancelling", "cancelled"),
            files=tuple(filter(None, files)),
        )

    def _result(self, line: dict[str, Any]) -> dict[str, Any] | ProviderError:
        response = line.get("response") or {}
        status, body = response.get("status_code"), response.get("body")
        if status == 200:
            return body if isinstance(body, dict) else {}
        return self._error(status, body or {"error": line.get("error")})


class AnthropicBatches(BatchApi):
    path = "/messages"
    most_requests = 100_000
    most_bytes = 256_000_000 - len(b'{"requests": []}')
    _BATCHES = "/messages/batches"
    _STATUSES: ClassVar = {
        "invalid_request_error": 400,
        "authentication_error": 401,
        "billing_error": 402,
        "permission_error": 403,
        "not_found_error": 404,
        "request_too_large": 413,
        "rate_limit_error": 429,
    }
    """A result names its error's type, and leaves out the status that goes with it."""

    def line(self, name: str, body: bytes) -> bytes:
        return b'{"custom_id": "%s", "params": %s},' % (name.encode(), body)

    async def create(self, token: str, lines: Sequence[bytes], upload: str | None) -> str:
        content = b"".join([b'{"requests": [', *lines[:-1], lines[-1].rstrip(b","), b"]}"])
        kind = {"content-type": "application/json"}
        return (await self._call(_Named, "POST", self._BATCHES, content=content, headers=kind)).id

    async def find(
        self, token: str, size: int, upload: str | None, since: datetime, known: Collection[str]
    ) -> str | Undecided | None:
        """A batch takes no label, so only its size and its results' names tell whose it is."""
        found = None
        async for batch in self._listed(self._BATCHES, "after_id", since):
            if batch.id in known or sum((batch.request_counts or {}).values()) != size:
                continue
            standing = self._standing(batch)
            if not standing.ended:
                found = Undecided()
            elif await self._is_named(standing, token):
                return standing.id
        return found

    async def _is_named(self, standing: Standing, token: str) -> bool:
        try:
            async with aclosing(self.results(standing.results[0])) as results:
                first = await anext(results, None)
        except NotTakenError as error:
            if error.status == 404:
                return False
            raise
        return first is not None and first.name.startswith(token)

    async def standing(self, batch_id: str) -> Standing:
        return self._standing(await self._call(_Batch, "GET", f"{self._BATCHES}/{quote(batch_id)}"))

    def _standing(self, batch: _Batch) -> Standing:
        counts, address = batch.request_counts or {}, batch.results_url or ""
        # Through a gateway, it names the provider's own host, which is not the one to get our key.
        if not address.startswith(str(httpx.URL(self._base).join("/"))):
            address = f"{self._BATCHES}/{quote(batch.id)}/results"
        done = sum(counts.values()) - counts.get("processing", 0)
        ended = batch.processing_status == "ended"
        cancelled = bool(batch.cancel_initiated_at or counts.get("canceled"))
        succeeded = counts.get("succeeded", 0)
        return Standing(batch.id, ended, done, succeeded, (address,), cancelled=cancelled)

    def _result(self, line: dict[str, Any]) -> dict[str, Any] | ProviderError:
        result = line["result"]
        if result["type"] == "succeeded":
            return _as_completion(result["message"])
        error = result.get("error") or {"message": f"it was {result['type']} before it was run"}
        return self._error(self._STATUSES.get(error.get("error", error).get("type")), error)


def _as_completion(message: dict[str, Any]) -> dict[str, Any]:
    blocks, usage = message["content"], message.get("usage") or {}
    calls = [
        json.dumps(one["input"], ensure_ascii=False) for one in blocks if one["type"] == "tool_use"
    ]
    text = calls[0] if calls else "".join(one["text"] for one in blocks if one["type"] == "text")
    read, cached, written = (
        usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_read_", "cache_creation_")
    )
    reason = message.get("stop_reason")
    return {
        "id": message.get("id"),
        "model": message.get("model"),
        "choices": [
            {
                "message": {"content": text},
                "finish_reason": {"end_turn": "stop", "max_tokens": "length"}.get(
                    reason or "", reason
                ),
            }
        ],
        "usage": {
            "prompt_tokens": read + cached + written,
            "completion_tokens": usage.get("output_tokens"),
            "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
        },
    }


BATCH_APIS: dict[str, type[BatchApi]] = {"openai": OpenAIBatches, "anthropic": AnthropicBatches}
