"""The routes. A body holds only data: who is asked, and how, was fixed when the service started."""

import asyncio
import logging
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, field_validator
from starlette.exceptions import HTTPException as RoutingError

from evaluator.assistants.base import AskError
from evaluator.common.clock import now
from evaluator.common.errors import DriftgateError, StoreError, first_problem
from evaluator.exchange.decisions import add_decision
from evaluator.gate.decision import Decision
from evaluator.service.admission import (
    CLIENT_LEFT,
    Admission,
    AdmissionMiddleware,
    BoundedRoute,
    json_response,
    refusal,
)
from evaluator.service.spending import MeteredGate, met_the_cap, seconds_to_next_day
from evaluator.store.database import storable
from evaluator.store.decisions import Outcome, add_outcome, decision_body
from evaluator.version import VERSION

log = logging.getLogger(__name__)

_MOST_ANSWERS = 1000
_LONGEST_S = 86_400
_TRACE = "TypeError: item is undefined\n    at totalFor (cart.js:14:22)"
_TEXT = {"type": "string", "pattern": r"[!-~]"}
_EMPTY: dict[str, Any] = {"enum": [None, "", [], {}], "description": "The same as leaving it out."}
# The gate's own reader checks a sample, with the messages that a samples file gets.
_CRASH_SCHEMA: dict[str, Any] = {
    "description": "A trace or a log, or a sample with the keys of a samples file.",
    "anyOf": [
        _TEXT,
        {
            "type": "object",
            "required": ["trace"],
            "properties": {
                "trace": _TEXT,
                "id": {"anyOf": [{"type": ["string", "number"]}, _EMPTY]},
                "sources": {
                    "anyOf": [
                        {"type": "object", "additionalProperties": {"type": "string"}},
                        _EMPTY,
                    ]
                },
                "question": {"anyOf": [{"type": "string"}, _EMPTY]},
            },
        },
    ],
}
_REFUSALS = {
    400: "The body is not JSON, or is nested too deeply.",
    401: "The bearer token is missing or wrong.",
    403: "The Host or Origin header is not allowed.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The body is not plain application/json.",
    422: "A field is wrong, or the crash cannot be read.",
    503: "The queue is full, the database cannot be written, or the service is stopping.",
}


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _AboutCrash(_Body):
    crash: Annotated[str | dict[str, Any], WithJsonSchema(_CRASH_SCHEMA)] = Field(examples=[_TRACE])

    @field_validator("crash", mode="before")
    @classmethod
    def _text_or_sample(cls, crash: object) -> object:
        if not isinstance(crash, str | dict):
            raise ValueError("give its text, or a sample as an object")
        return crash


class DiagnoseRequest(_AboutCrash):
    deadline_s: float | None = Field(
        default=None, ge=0, le=_LONGEST_S, description='Say "uncertain" if not settled by then.'
    )


class DecideRequest(_AboutCrash):
    answers: list[str | dict[str, Any] | None] = Field(
        max_length=_MOST_ANSWERS, description="One reply for each request; null for a failed one."
    )


class Feedback(_Body):
    id: str = Field(description="The decision's.")
    outcome: Literal["confirmed", "refuted", "ignored"]
    minutes: float | None = Field(default=None, ge=0, description="How long it took to verify.")
    cause: str | None = Field(default=None, description="The real cause.")
    author: str = "serve"


class Problem(BaseModel):
    error: str


class Readiness(BaseModel):
    status: Literal["ready"] = "ready"
    diagnoses: bool = Field(description="Whether it has a setup to ask.")


class Service:
    def __init__(self, gate: MeteredGate, deadline_s: float | None = None) -> None:
        self._gate, self._deadline_s = gate, deadline_s
        self._records, self.telemetry = gate.ledger.records, gate.ledger.telemetry
        self.stopping = asyncio.Event()
        """Once it is set, diagnoses in flight are cancelled."""

    async def diagnose(self, body: DiagnoseRequest, request: Request) -> Response:
        """Ask the model until the verdict is settled."""
        if self._gate.obstacle:
            raise HTTPException(409, self._gate.obstacle)
        deadlines = [limit for limit in (body.deadline_s, self._deadline_s) if limit is not None]
        work = self._gate.adiagnose(body.crash, deadline_s=min(deadlines, default=None))
        asking = asyncio.create_task(work)
        # The body has been read, so the next message says that the client has left.
        left = asyncio.ensure_future(request.receive())
        tasks = (asking, left, asyncio.create_task(self.stopping.wait()))
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        if left in done and asking not in done:
            raise HTTPException(CLIENT_LEFT, "the client left")
        if asking not in done:
            raise HTTPException(503, "the service is stopping", {"Retry-After": "1"})
        decision = asking.result()
        if met_the_cap(decision):
            raise HTTPException(429, decision.reason, {"Retry-After": str(seconds_to_next_day())})
        return await asyncio.to_thread(self._stored, decision)

    async def decide(self, body: DecideRequest) -> Response:
        """Decide on replies that you fetched. No model is asked."""
        return await asyncio.to_thread(
            lambda: self._stored(self._gate.decide(body.crash, body.answers))
        )

    def _stored(self, decision: Decision) -> Response:
        """A decision that cannot be stored is not returned."""
        with self._records.writing() as database:
            add_decision(database, decision)
        self.telemetry.decided(decision)
        return json_response(decision.as_json())

    def feedback(self, body: Feedback) -> Response:
        """Record what came of a decision. A later outcome replaces an earlier one.

        A "locate" is confirmed when the fault was in any of its places.
        """
        outcome = Outcome(
            body.id.strip(), body.outcome, body.author, now(), body.minutes, body.cause
        )
        with self._records.writing(storable(outcome.decision_id)) as database:
            if not (
                outcome.decision_id.isprintable() and decision_body(database, outcome.decision_id)
            ):
                raise HTTPException(404, f"there is no decision {body.id[:80]!r}")
            is_new = add_outcome(database, outcome)
        self.telemetry.outcomes.labels(body.outcome).inc(is_new)
        return json_response(vars(outcome))

    def healthz(self) -> Readiness:
        """Whether decisions can be stored. It needs no token."""
        self._records.check()
        return Readiness(diagnoses=not self._gate.obstacle)

    def metrics(self) -> Response:
        """Prometheus text."""
        return Response(
            generate_latest(self.telemetry.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4
        )


def create_app(service: Service, admission: Admission) -> FastAPI:
    app = FastAPI(
        title="driftgate",
        version=VERSION,
        description='The verdict is "show" with a diagnosis, "locate" with up to three places '
        'and no cause, or "uncertain".',
        # Those pages would load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.admission = admission
    # This only declares the token in the schema. The middleware checks it.
    token = [Depends(HTTPBearer(auto_error=False))] if admission.token else []
    v1 = APIRouter(
        prefix="/v1", route_class=BoundedRoute, responses=_problems(_REFUSALS), dependencies=token
    )
    diagnose_refusals = {
        409: "The service has no setup to ask.",
        429: "The day's cap on spend is reached.",
        502: "The setup is wrong, as with a rejected key.",
    }
    v1.post("/diagnose", response_model=Decision, responses=_problems(diagnose_refusals))(
        service.diagnose
    )
    v1.post("/decide", response_model=Decision)(service.decide)
    unknown = _problems({404: "There is no decision with this id."})
    v1.post("/feedback", response_model=Outcome, responses=unknown)(service.feedback)
    app.include_router(v1)
    app.get("/healthz", responses=_shared_problems(403, 503))(service.healthz)
    app.get(
        "/metrics",
        response_class=Response,
        responses={200: {"content": {"text/plain": {}}}, **_shared_problems(401, 403, 503)},
        dependencies=token,
    )(service.metrics)
    for kind in (RoutingError, RequestValidationError, DriftgateError, Exception):
        app.add_exception_handler(kind, _error_response)
    app.add_middleware(AdmissionMiddleware, admission, service.telemetry)
    return app


def _problems(meanings: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": text} for status, text in meanings.items()}


def _shared_problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return _problems({status: _REFUSALS[status] for status in statuses})


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, RoutingError):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return refusal(422, first_problem(error).removeprefix("body.")[:500])
    if isinstance(error, StoreError | AskError):
        log.warning("%s: %s", request.url.path, error)
        return refusal(503 if isinstance(error, StoreError) else 502, str(error))
    if isinstance(error, DriftgateError):
        return refusal(422, str(error))
    return refusal(500, "the service failed; its log says why")
