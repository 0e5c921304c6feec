"""HTTP clients for OpenAI's and Anthropic's batch APIs. Callers choose which calls to retry."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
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
"""Anthropic's limit. OpenAI keeps results a day longer."""
_CLOCKS_MAY_DIFFER = timedelta(days=1)
_PAGE = 100
_certificates = cache(httpx.create_ssl_context)


class RejectedError(AskError):
    """The provider rejected the call, so the call had no effect."""

    status = 0


@dataclass(frozen=True)
class BatchStatus:
    id: str
    ended: bool
    done: int
    succeeded: int
    results: tuple[str, ...] = ()
    """The addresses of the result files."""
    refusal: ProviderError | None = None
    """Why the whole batch failed."""
    cancelled: bool = False
    """A cancelled batch may take some minutes more to end."""
    files: tuple[str, ...] = ()
    """The ids of the result files, which stay in the account until they are deleted."""


Outcome = dict[str, Any] | ProviderError
"""A request's reply, in the shape of a chat completion, or its error."""


class Undecided:
    """A batch is still running that may or may not be the one sought."""


def upload_name(token: str) -> str:
    return f"driftgate-{token}.jsonl"


class BatchApi(ABC):
    path: ClassVar[str]
    """The path of single requests. Removing it from their address gives the API's base."""
    max_requests: ClassVar[int]
    max_bytes: ClassVar[int]

    def __init__(
        self, base: str, headers: Mapping[str, str], timeout_s: float, mask: Callable[[str], str]
    ) -> None:
        self._base, self._mask = base, mask
        self._timeout_s = timeout_s
        self.headers = dict(headers)

    @abstractmethod
    def line(self, name: str, body: bytes) -> bytes:
        """Encode one request of a batch."""

    async def upload(self, token: str, lines: Sequence[bytes]) -> str | None:
        """Upload the requests, if the provider needs that, and return the file's id. It is free."""
        return None

    async def find_uploads(self, token: str) -> list[str]:
        """The ids of the files from an `upload` whose response was lost."""
        return []

    async def delete_file(self, file_id: str) -> None:
        try:
            async with self._response("DELETE", f"/files/{quote(file_id, safe='')}"):
                pass
        except RejectedError as error:
            if error.status != 404:
                raise

    @abstractmethod
    async def create(self, token: str, lines: Sequence[bytes], upload: str | None) -> str:
        """Start the batch and return the provider's id for it. This step is billed."""

    @abstractmethod
    async def find(
        self, token: str, size: int, upload: str | None, since: datetime, known: Collection[str]
    ) -> str | Undecided | None:
        """The id of a batch whose `create` response was lost. `known` lists other batches' ids."""

    @abstractmethod
    async def status(self, batch_id: str) -> BatchStatus: ...

    @abstractmethod
    def _result(self, line: dict[str, Any]) -> Outcome: ...

    async def results(self, address: str) -> AsyncGenerator[tuple[str, Outcome], None]:
        """Each request's name and outcome. A request whose line is unreadable is left out."""
        async with self._response("GET", address) as response:
            async for line in _lines(response):
                try:
                    fields = json.loads(line)
                    result = str(fields["custom_id"]), self._result(fields)
                except (ValueError, LookupError, TypeError, AttributeError):
                    continue
                yield result

    def _error(self, status: int | None, body: object) -> ProviderError:
        return ProviderError.of_response(status, self._mask(json.dumps(body)), {})

    async def _recent_batches(self, path: str, cursor: str, since: datetime) -> AsyncIterator[Any]:
        """The account's batches, newest first, back to about `since`."""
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
            message = ProviderError.of_response(None, self._mask(response.text), {}).message
            raise AskError(f"not a batch API's reply: {message}", Failure.TRANSIENT) from None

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
            raise RejectedError(message, Failure.BAD_SETUP) from None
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
        # This call concerns the whole batch, so no single sample is to blame.
        kind = Failure.BAD_SETUP if failure.failure is Failure.BAD_SAMPLE else failure.failure
        refused = RejectedError(str(failure), kind, failure.retry_after_s)
        refused.status = status
        return refused


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """`aiter_lines` would also break at characters that a JSON string may hold."""
    rest = b""
    async for chunk in response.aiter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line
    yield rest


class _Named(BaseModel):
    id: str
    filename: str | None = None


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


class _Files(BaseModel):
    data: list[_Named]


_Shape = TypeVar("_Shape", bound=BaseModel)


class OpenAIBatches(BatchApi):
    path = "/chat/completions"
    max_requests = 50_000
    max_bytes = 200_000_000
    _ENDPOINT = "/v1/chat/completions"

    def line(self, name: str, body: bytes) -> bytes:
        envelope = json.dumps({"custom_id": name, "method": "POST", "url": self._ENDPOINT})
        return b'%s, "body": %s}\n' % (envelope[:-1].encode(), body)

    async def upload(self, token: str, lines: Sequence[bytes]) -> str:
        file = {"file": (upload_name(token), b"".join(lines), "application/jsonl")}
        uploaded = await self._call(_Named, "POST", "/files", data={"purpose": "batch"}, files=file)
        return uploaded.id

    async def find_uploads(self, token: str) -> list[str]:
        # The first page is enough: it lists the 10,000 newest files.
        files = await self._call(_Files, "GET", "/files", params={"purpose": "batch"})
        return [file.id for file in files.data if file.filename == upload_name(token)]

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
        async for batch in self._recent_batches("/batches", "after", since):
            if batch.input_file_id == upload and batch.id not in known:
                return str(batch.id)
        return None

    async def status(self, batch_id: str) -> BatchStatus:
        batch = await self._call(_Batch, "GET", f"/batches/{quote(batch_id)}")
        counts, files = batch.request_counts or {}, (batch.output_file_id, batch.error_file_id)
        ended = batch.status in ("completed", "failed", "expired", "cancelled")
        if ended and counts.get("completed") and not batch.output_file_id:
            raise AskError(f"the batch {batch_id} has no file of results yet", Failure.TRANSIENT)
        first_error = next(iter((batch.errors or {}).get("data") or ()), "the batch failed")
        return BatchStatus(
            batch.id,
            ended,
            counts.get("completed", 0) + counts.get("failed", 0),
            counts.get("completed", 0),
            tuple(f"/files/{quote(file)}/content" for file in files if file),
            self._error(None, {"error": first_error}) if batch.status == "failed" else None,
            cancelled=batch.status in ("cancelling", "cancelled"),
            files=tuple(filter(None, files)),
        )

    def _result(self, line: dict[str, Any]) -> Outcome:
        response = line.get("response") or {}
        status, body = response.get("status_code"), response.get("body")
        if status == 200:
            return body if isinstance(body, dict) else {}
        return self._error(status, body or {"error": line.get("error")})


class AnthropicBatches(BatchApi):
    path = "/messages"
    max_requests = 100_000
    max_bytes = 256_000_000 - len(b'{"requests": []}')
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
    """A result gives its error's type but no HTTP status."""

    def line(self, name: str, body: bytes) -> bytes:
        return b'{"custom_id": "%s", "params": %s},' % (name.encode(), body)

    async def create(self, token: str, lines: Sequence[bytes], upload: str | None) -> str:
        content = b"".join([b'{"requests": [', *lines[:-1], lines[-1].rstrip(b","), b"]}"])
        kind = {"content-type": "application/json"}
        return (await self._call(_Named, "POST", self._BATCHES, content=content, headers=kind)).id

    async def find(
        self, token: str, size: int, upload: str | None, since: datetime, known: Collection[str]
    ) -> str | Undecided | None:
        """Anthropic's batches have no label, so match on the size and on the results' names."""
        found = None
        async for batch in self._recent_batches(self._BATCHES, "after_id", since):
            if batch.id in known or sum((batch.request_counts or {}).values()) != size:
                continue
            status = self._status(batch)
            if not status.ended:
                found = Undecided()
            elif await self._has_token(status, token):
                return status.id
        return found

    async def _has_token(self, status: BatchStatus, token: str) -> bool:
        try:
            async with aclosing(self.results(status.results[0])) as results:
                first = await anext(results, None)
        except RejectedError as error:
            if error.status == 404:
                return False
            raise
        return first is not None and first[0].startswith(token)

    async def status(self, batch_id: str) -> BatchStatus:
        return self._status(await self._call(_Batch, "GET", f"{self._BATCHES}/{quote(batch_id)}"))

    def _status(self, batch: _Batch) -> BatchStatus:
        counts, address = batch.request_counts or {}, batch.results_url or ""
        # Behind a gateway, `results_url` names Anthropic's host, which must not get our key.
        if not address.startswith(str(httpx.URL(self._base).join("/"))):
            address = f"{self._BATCHES}/{quote(batch.id)}/results"
        done = sum(counts.values()) - counts.get("processing", 0)
        ended = batch.processing_status == "ended"
        cancelled = bool(batch.cancel_initiated_at or counts.get("canceled"))
        succeeded = counts.get("succeeded", 0)
        return BatchStatus(batch.id, ended, done, succeeded, (address,), cancelled=cancelled)

    def _result(self, line: dict[str, Any]) -> Outcome:
        result = line["result"]
        if result["type"] == "succeeded":
            return _as_completion(result["message"])
        error = result.get("error") or {"message": f"it was {result['type']} before it was run"}
        return self._error(self._STATUSES.get(error.get("error", error).get("type")), error)


def _as_completion(message: dict[str, Any]) -> dict[str, Any]:
    blocks, usage = message["content"], message.get("usage") or {}
    call = next((block for block in blocks if block["type"] == "tool_use"), None)
    if call:
        text = json.dumps(call["input"], ensure_ascii=False)
    else:
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
    read, cached, written = (
        usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_read_", "cache_creation_")
    )
    reason = message.get("stop_reason")
    reason = {"end_turn": "stop", "max_tokens": "length"}.get(reason or "", reason)
    return {
        "id": message.get("id"),
        "model": message.get("model"),
        "choices": [{"message": {"content": text}, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": read + cached + written,
            "completion_tokens": usage.get("output_tokens"),
            "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": written},
        },
    }


BATCH_APIS: dict[str, type[BatchApi]] = {"openai": OpenAIBatches, "anthropic": AnthropicBatches}
