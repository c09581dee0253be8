"""Where everything cached is kept, and who may read it."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from msmodels.atomic import PARTIAL_PREFIX

# MSMODELS_HOME may be a folder in which the user has "images" or "results" too.
_FOLDERS = ("backbones", "digests", "images", "msmodels-leases", "msmodels-runs", "results", "store")
_OUR_ENTRY = re.compile(rf"[0-9a-f]{{2}}|[0-9a-f-]{{32,}}|[0-9a-f]{{12}}\.json|{re.escape(PARTIAL_PREFIX)}.*")
_OUR_TOP_LEVEL = {*_FOLDERS, "deleting", "deleting.lock"}


def home() -> Path:
    """The folder that holds everything cached: ``MSMODELS_HOME``, or else the user's cache folder."""
    return _resolved(os.environ.get("MSMODELS_HOME") or platformdirs.user_cache_dir("msmodels"))


@cache
def _resolved(folder: str) -> Path:
    return Path(folder).expanduser().resolve()


def private_folder(folder: Path) -> Path:
    """Make a folder in the cache. It, and any that the cache lacks above it, is for this user alone."""
    if not folder.is_dir():
        if folder != home():
            private_folder(folder.parent)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def make_cache_private() -> None:
    """Make the cache private. A folder that also holds the user's own files keeps its mode."""
    only_ours = [_make_private(private_folder(home() / name)) for name in _FOLDERS]
    if all(only_ours) and {path.name for path in home().iterdir()} <= _OUR_TOP_LEVEL:
        keep_private(home())


def keep_private(path: Path) -> None:
    """Take all access away from other users, where the file is ours and its file system has modes."""
    with suppress(OSError):
        if (mode := path.stat().st_mode) & 0o077:
            path.chmod(mode & 0o700)


def _make_private(folder: Path) -> bool:
    """Make private the folder or, if it holds the user's files, our entries. Returns whether all are ours."""
    if not folder.stat().st_mode & 0o077:
        return True
    entries = list(folder.iterdir())
    ours = list(filter(_is_ours, entries))
    for path in [folder] if len(ours) == len(entries) else ours:
        keep_private(path)
    return len(ours) == len(entries)


def _is_ours(path: Path) -> bool:
    """A user's folder may well be called ``01``, so what it holds must be named by digests too."""
    if not _OUR_ENTRY.fullmatch(path.name):
        return False
    if len(path.name) > 2:
        return True
    inside = [entry.name for entry in path.glob("*")]
    return path.parent.name == "store" and all(
        name.startswith((path.name, PARTIAL_PREFIX)) for name in inside
    )
