"""Turns a policy file of version 1 or 2, which had one claim, into today's form."""

import json
from typing import Any

from evaluator.common.digest import digest
from evaluator.gate.binding import Binding

_LAST_ANALYSIS = 3
_VERSION_2_KEYS = (
    *("format", "version", "analysis_version", "certified", "threshold", "repeats", "weights"),
    *("stopping", "stories", "claim", "wrong_means", "certificate", "assumption", "observed"),
    *("expected", "setup"),
)
EDITED = 'it was edited after it was certified; set "certified" to false, or calibrate again'


def migrated(old: dict[str, Any]) -> dict[str, Any]:
    """Raises KeyError, TypeError or ValueError if the file is not whole."""
    if unknown := old.keys() - {*_VERSION_2_KEYS}:
        raise ValueError(f"{min(unknown)}: unknown key")
    certificate = dict(old.get("certificate") or {})
    seal = certificate.pop("seal", None)
    if old.get("certified") and seal != _old_seal(old, certificate):
        raise ValueError(EDITED)
    observed, repeats = dict(old["observed"]), old["repeats"]
    sweep, versions = observed.pop("sweep"), observed.pop("model_versions", ())
    rung = {key: old[key] for key in ("claim", "wrong_means", "threshold", "weights")} | {
        "stopping": old.get("stopping") or {"looks": [repeats], "shows_from": repeats},
        "stories": old.get("stories"),
        "certificate": certificate if old.get("certified") else None,
        "observed": observed,
    }
    in_order = {key: old[key] for key in _VERSION_2_KEYS if key in old}
    return {
        "sweep": sweep,
        "conditions": {"model_versions": versions},
        # Its decisions were logged under this id.
        "former_id": digest(json.dumps(in_order, indent=2) + "\n")[:12],
        "analysis_version": min(old.get("analysis_version", 0), _LAST_ANALYSIS),
        "repeats": repeats,
        "rungs": [rung],
        "expected": old.get("expected"),
        "setup": old["setup"],
    }


def _old_seal(old: dict[str, Any], certificate: dict[str, Any]) -> str:
    setup = Binding.model_validate(old["setup"]).model_dump(exclude={"name"}, exclude_defaults=True)
    rule = old["threshold"], old["repeats"], old["weights"], old["claim"]
    target = certificate.get("max_error"), certificate.get("confidence")
    return digest(rule, setup, *target, *filter(None, (old.get("stopping"), old.get("stories"))))
