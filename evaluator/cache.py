"""Where driftgate keeps what it can fetch or work out again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("DRIFTGATE_CACHE") or user_cache_path("driftgate")).expanduser()
