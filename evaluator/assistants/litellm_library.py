"""Imports litellm, which takes seconds, with everything that it would do unasked turned off."""

import gc
import logging
import os
from functools import cache
from typing import Any


@cache
def load_litellm() -> Any:
    # Without these it fetches a price list and loads a `.env` file.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_OFFLINE_MODE"] = "true"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    collecting = gc.isenabled()
    # The import makes about a million lasting objects, which the collector would walk many times.
    gc.disable()
    try:
        import litellm
    finally:
        if collecting:
            gc.enable()

    litellm.suppress_debug_info = True
    litellm.drop_params = False
    # Its log lines quote requests and errors, keys included. Every error reaches us as well.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm
