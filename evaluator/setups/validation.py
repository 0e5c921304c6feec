"""Builds a setup from the user's values, and refuses one whose numbers would mislead."""

import base64
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import ValidationError

from evaluator.errors import InputError, first_problem
from evaluator.setups.keys import refuse_stored_keys
from evaluator.setups.setup import Price, Setup, is_own_assistant

_INDEPENDENCE = "every answer must come from a request of its own, to the model named"
_REFUSED_PARAMS = {
    "seed": "a seed shared between repeats would pass for consistency",
    **dict.fromkeys(("n", "best_of", "caching", "cache", "mock_response"), _INDEPENDENCE),
    **dict.fromkeys(("fallbacks", "context_window_fallback_dict", "model_list"), _INDEPENDENCE),
    **dict.fromkeys(("drop_params", "additional_drop_params"), "it would hide an ignored setting"),
    **dict.fromkeys(("num_retries", "max_retries"), "driftgate retries; see --patience"),
    **dict.fromkeys(("response_format", "tools", "tool_choice"), "set params.schema_mode"),
    **dict.fromkeys(("headers", "extra_headers"), "set headers on the setup itself"),
    **dict.fromkeys(("api_base", "base_url"), "set api_base on the setup itself"),
    **dict.fromkeys(("model", "temperature", "max_tokens"), "set it on the setup itself"),
    "timeout": "set timeout_s on the setup itself",
    "messages": "give a prompt file instead",
    "stream": "replies are read whole",
}


def build_setup(values: Mapping[str, Any]) -> Setup:
    """Without a name, the setup carries its model's until `name_setups` sees it among others."""
    try:
        setup = Setup.model_validate({"name": values.get("model"), **values})
    except ValidationError as error:
        problem = first_problem(error)
        if "name" not in values and problem.startswith("name:"):
            problem = "model: a model's name is required"
        raise InputError(problem) from None
    setup = _with_login_as_header(setup)
    refuse_stored_keys(setup)
    _check_params(setup)
    _check_price(setup.price)
    if setup.categoriser == "judge" and setup.judge is None:
        raise InputError("the categoriser is 'judge', but no judge is named")
    if len(setup.categories) < 2:
        raise InputError("categories: at least two are needed, or every answer would agree")
    return setup


def _with_login_as_header(setup: Setup) -> Setup:
    """Move `user:password@` out of the address, which is stored, into a header, which is not."""
    if setup.api_base is None:
        return setup
    try:
        address = urlsplit(setup.api_base)
        usable = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("api_base: write a whole address, such as http://127.0.0.1:8000/v1")
    login, _, host = address.netloc.rpartition("@")
    if not login:
        return setup
    encoded = base64.b64encode(unquote(login if ":" in login else f"{login}:").encode()).decode()
    headers = {"Authorization": f"Basic {encoded}"} | setup.headers
    return setup.model_copy(
        update={"api_base": address._replace(netloc=host).geturl(), "headers": headers}
    )


def _check_price(price: Price | None) -> None:
    """A part that is left out counts as free, which must not happen by oversight."""
    given = price.model_fields_set if price else {"per_request"}
    if not given or ("input_per_million" in given) != ("output_per_million" in given):
        raise InputError(
            "price: give both input_per_million and output_per_million, or per_request"
        )


def _check_params(setup: Setup) -> None:
    try:
        json.dumps(setup.params, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError(
            "params: use only text, finite numbers, booleans, lists and tables"
        ) from None
    if is_own_assistant(setup.model):
        return
    for name in setup.params.keys() & _REFUSED_PARAMS.keys():
        raise InputError(f"params.{name} is not allowed: {_REFUSED_PARAMS[name]}")
    extra_body = setup.params.get("extra_body")
    for name in ("seed", "n", "temperature"):
        if isinstance(extra_body, dict) and name in extra_body:
            raise InputError(f"params.extra_body.{name} is not allowed: {_REFUSED_PARAMS[name]}")
