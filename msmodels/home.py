"""Where everything cached is kept."""

import os
from functools import cache
from pathlib import Path

import platformdirs


def home() -> Path:
    """The folder that holds everything cached: ``MSMODELS_HOME``, or else the user's cache folder."""
    return _resolved(os.environ.get("MSMODELS_HOME") or platformdirs.user_cache_dir("msmodels"))


@cache
def _resolved(folder: str) -> Path:
    return Path(folder).expanduser().resolve()
