"""`http://HOST/PATH`: the sample is posted as JSON, and the body of the reply is the answer."""

import asyncio
import json
from typing import TYPE_CHECKING, Any

from evaluator.assistants.base import AskError, CrashedError, Failure, UnreachableError
from evaluator.assistants.failures import ProviderError, failure_of
from evaluator.assistants.own import MOST_REPLY_BYTES, OwnAssistant
from evaluator.code.trees import Tree
from evaluator.common.errors import InputError
from evaluator.prompts.prompt import Prompt
from evaluator.setups.keys import expanded_headers, from_environment
from evaluator.setups.setup import Setup

if TYPE_CHECKING:
    import httpx

_NO_JSON_POST_STATUSES = (405, 415, 501)
_FREE_STATUSES = {*range(300, 499), 501, 503} - {408}
"""With these statuses the assistant did not run, so the request was free."""


class EndpointAssistant(OwnAssistant):
    prefixes = ("http://", "https://")
    name_is_address = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._client: httpx.AsyncClient | None = None
        self._has_answered = False

    async def _call(self, request: dict[str, Any], prompt: Prompt, tree: Tree | None) -> str:
        import httpx

        client = self._client = self._client or self._connect()
        try:
            async with (
                asyncio.timeout(self._setup.timeout_s),
                client.stream("POST", self._setup.model, content=json.dumps(request)) as response,
            ):
                body = await _body(response)
        except TimeoutError:
            raise self._timed_out() from None
        except httpx.ConnectError as error:
            message = f"no connection: {self._brief(str(error))}"
            raise UnreachableError(message, Failure.TRANSIENT) from None
        except httpx.HTTPError as error:
            message = f"the connection failed: {self._brief(str(error) or type(error).__name__)}"
            raise CrashedError(message, Failure.TRANSIENT) from None
        if not (response.is_success and body.strip()):
            failure = self._failed_run(self._failure(response, body), body)
            if failure.cost is None and response.status_code in _FREE_STATUSES:
                failure.cost = 0.0
            raise failure
        self._has_answered = True
        return body

    def _connect(self) -> "httpx.AsyncClient":
        import httpx

        variable = self._setup.api_key_env
        key = {"Authorization": f"Bearer {from_environment(variable)}"} if variable else {}
        given = {"Content-Type": "application/json"} | key | expanded_headers(self._setup)
        if not all(
            text.isascii() and text.isprintable() for pair in given.items() for text in pair
        ):
            raise InputError("the key or a header holds an unsendable character; copy it again")
        headers = {name.lower(): value.strip() for name, value in given.items()}
        # The caller bounds the requests in flight, and their time.
        limits = httpx.Limits(max_connections=None, keepalive_expiry=1)
        return httpx.AsyncClient(headers=headers, timeout=None, limits=limits)

    def _failure(self, response: "httpx.Response", body: str) -> AskError:
        status = response.status_code
        if response.is_success:
            return CrashedError(f"the reply is empty (HTTP {status})", Failure.TRANSIENT)
        if response.is_redirect:
            # Following a redirect could take the crash and the key to another host.
            where = self._brief(response.headers.get("location", "another address"))
            return AskError(
                f"it redirects to {where}; name that, if you mean it", Failure.BAD_SETUP
            )
        if status in _NO_JSON_POST_STATUSES:
            return AskError(f"it takes no POST of JSON (HTTP {status})", Failure.BAD_SETUP)
        if status == 500:
            return CrashedError(f"it failed (HTTP 500): {self._brief(body)}", Failure.TRANSIENT)
        masked = self._masker.error(body) or f"HTTP {status}"
        error = ProviderError.of_response(status, masked, response.headers)
        return failure_of(error, has_answered=self._has_answered)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()


async def _body(response: "httpx.Response") -> str:
    body = ""
    async for text in response.aiter_text():
        body += text
        if len(body) >= MOST_REPLY_BYTES:
            message = f"the reply has {MOST_REPLY_BYTES:,} bytes or more"
            raise CrashedError(message, Failure.TRANSIENT)
    return body.removeprefix("\ufeff")
