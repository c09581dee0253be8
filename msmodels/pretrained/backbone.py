"""Which weights a model was trained with, and how they are found again."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msmodels.atomic import replacing
from msmodels.errors import InputError
from msmodels.home import home, keep_private, make_cache_private
from msmodels.model_file.records import flatten, record

if TYPE_CHECKING:
    from msmodels.pretrained.network import Network

FILES = CONFIG, PREPROCESSING, WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"

_RECORD = "pretrained.backbone"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?")
_loading = threading.Lock()


@record(_RECORD)
@dataclass(frozen=True)
class Backbone:
    """A network, known by the ``digest`` of its `FILES`. The ``name`` is never read as a path or fetched.

    It takes pixels from 0 to ``white``. With ``normalize``, its mean and deviation standardise them.
    """

    name: str
    digest: str
    white: float = 1.0
    normalize: bool = True

    def __post_init__(self) -> None:
        if not re.fullmatch("[0-9a-f]{64}", self.digest):
            raise ValueError("a backbone's digest is not a SHA-256")

    @classmethod
    def open(cls, source: str | os.PathLike[str]) -> Backbone:
        """The network in a folder, or the one that a hub calls ``owner/name[@revision]``.

        This alone downloads, and only what the hub's local cache lacks. It records where the files are, so
        that models trained with them work in any process that shares the cache.
        """
        check_source(source)
        if (folder := Path(source).expanduser()).is_dir():
            folder = folder.resolve()
            name = folder.name
        else:
            folder = _cached(str(source)) or _downloaded(str(source))
            name = f"{str(source).partition('@')[0]}@{folder.name}"
        if missing := _missing_from(folder):
            raise InputError(
                f"The backbone {source} has no {' and no '.join(missing)}. Expected a network in the "
                "format of Transformers, with its weights as safetensors: other formats can run code. "
                "If its download was cut short, run the same command again with a connection to the hub."
            )
        backbone = cls(name, _digest(folder), *_preprocessing(folder))
        make_cache_private()
        with replacing(backbone._location_file) as partial:
            partial.write_bytes(os.fsencode(folder))
            keep_private(partial)
        return backbone

    @property
    def network(self) -> Network:
        """Loaded on first use, from files that this user has named before or has in the hub's local cache."""
        with _loading:
            return _network(self)

    @property
    def _location_file(self) -> Path:
        return home() / "backbones" / self.digest

    def folder(self) -> Path:
        """Where files with this digest are."""
        check_installed()
        for folder in self._places():
            if not _missing_from(folder) and _digest(folder) == self.digest:
                return folder
        raise InputError(
            f"The model needs the backbone {self.name!r} with the digest {self.digest[:12]}, which was "
            "not found on this machine. Name its folder, or allow its download, with "
            f"--backbone {shlex.quote(self.name) if _HUB_NAME.fullmatch(self.name) else 'FOLDER'} "
            "(in Python, load(path, backbone=...))."
        )

    def _places(self) -> Iterator[Path]:
        with suppress(FileNotFoundError):
            yield Path(os.fsdecode(self._location_file.read_bytes()))
        if _HUB_NAME.fullmatch(self.name) and (folder := _cached(self.name)):
            yield folder


def supply(model: Any, source: str | os.PathLike[str]) -> None:
    """Make the weights at ``source`` available to a fitted ``model``, if they are the ones it needs."""
    needed = set(_backbones(flatten(model, [])))
    if not needed:
        raise InputError(f"The backbone is {source}, but this model uses none.")
    given = Backbone.open(source)
    if given.digest not in {backbone.digest for backbone in needed}:
        names = " and ".join(sorted(f"{each.name!r} (digest {each.digest[:12]})" for each in needed))
        raise InputError(
            f"The backbone {source} has the digest {given.digest[:12]}, but the model was trained with "
            f"{names}, and would give wrong answers with any other."
        )


def check_source(source: Any) -> None:
    """Raise an `InputError` for whatever can be found wrong without reading the weights."""
    if not isinstance(source, str | os.PathLike) or not (
        _HUB_NAME.fullmatch(str(source)) or (source and Path(source).expanduser().is_dir())
    ):
        raise InputError(
            f"The backbone is {source!r}. Expected a folder that exists, or a hub name such as "
            "'facebook/dinov2-small'."
        )
    check_installed()


def check_installed() -> None:
    if not all(map(find_spec, ("huggingface_hub", "safetensors", "torch", "transformers"))):
        raise InputError(
            "A backbone needs an extra. In the checkout, run: "
            "uv pip install --torch-backend cpu -e '.[pretrained]'"
        )
    # The hub's client reads this when it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@lru_cache(maxsize=2)
def _network(backbone: Backbone) -> Network:
    folder = backbone.folder()
    from msmodels.pretrained.network import Network

    return Network(folder, backbone)


def _snapshot(name: str, *, download: bool) -> Path:
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    return Path(
        snapshot_download(
            repository, revision=revision or None, allow_patterns=list(FILES), local_files_only=not download
        )
    )


def _cached(name: str) -> Path | None:
    with suppress(OSError, ValueError):
        if not _missing_from(folder := _snapshot(name, download=False)):
            return folder
    return None


def _downloaded(name: str) -> Path:
    try:
        return _snapshot(name, download=True)
    except Exception as error:  # Each of the hub's transports has errors of its own for a broken connection.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"The backbone {name} is no folder, and cannot be downloaded: {reason}",
            "If the download was cut short, run the same command again.",
        ) from error


def _preprocessing(folder: Path) -> tuple[float, bool]:
    """The value of a white pixel as the network was trained on it, and whether pixels were normalised."""
    try:
        steps = json.loads((folder / PREPROCESSING).read_bytes())
        factor = (steps.get("rescale_factor") or 1 / 255) if steps.get("do_rescale", True) else 1
        return round(255.0 * factor, 6), bool(steps.get("do_normalize", True))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"The backbone in {folder} cannot be used: {error}") from error


def _missing_from(folder: Path) -> list[str]:
    return [name for name in FILES if not (folder / name).is_file()]


def _digest(folder: Path) -> str:
    total = hashlib.sha256()
    for name in FILES:
        with (folder / name).open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def _backbones(node: Any) -> Iterator[Backbone]:
    """Those in a flattened model, wherever it keeps them."""
    if isinstance(node, dict) and node.get("record") == _RECORD:
        yield Backbone(**node["fields"])
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _backbones(child)
