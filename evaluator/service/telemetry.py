"""The service's Prometheus metrics. No label holds anything that a client chose."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from evaluator.gate.decision import Decision

_ROUTES = ("/v1/diagnose", "/v1/decide", "/v1/feedback", "/healthz", "/metrics", "/openapi.json")
_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 5, 10, 30, 60, 120)


class Telemetry:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._responses = self._counter("http_responses", "Responses sent.", "route", "status")
        self._seconds = Histogram(
            "driftgate_http_seconds",
            "From a request's arrival to its response.",
            ["route"],
            registry=self.registry,
            buckets=_SECONDS,
        )
        self.queued = Gauge(
            "driftgate_http_queue",
            "Requests running or waiting.",
            ["route"],
            registry=self.registry,
        )
        self._decisions = self._counter("decisions", "Decisions stored.", "verdict", "cut_short")
        self._answers = self._counter("answers", "Answers that decisions used.", "valid")
        self.outcomes = self._counter("outcomes", "Outcomes stored.", "outcome")
        self.model_requests = self._counter("model_requests", "Requests to the model or its judge.")
        self.dollars = self._counter("spend_dollars", "What those cost at most, where known.")
        self.unpriced = self._counter("unpriced_requests", "Those whose cost is unknown.")

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"driftgate_{name}", meaning, labels, registry=self.registry)

    def route(self, path: str) -> str:
        return path if path in _ROUTES else "other"

    def responded(self, route: str, status: int, seconds: float) -> None:
        self._responses.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def decided(self, decision: Decision) -> None:
        self._decisions.labels(decision.verdict, decision.cut_short or "no").inc()
        self._answers.labels("yes").inc(decision.agreement.valid)
        self._answers.labels("no").inc(decision.answers_used - decision.agreement.valid)
