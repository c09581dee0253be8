"""Which weights a model was trained with, and how they are found again."""

from __future__ import annotations

import json
import os
import re
import shlex
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msmodels.atomic import replacing
from msmodels.errors import InputError
from msmodels.home import home, keep_private, make_cache_private
from msmodels.model_file.records import flatten, record
from msmodels.pretrained.hub import HUB_NAME, WEIGHTS, NetworkFiles, check_installed

if TYPE_CHECKING:
    from msmodels.pretrained.network import Network

CONFIG, PREPROCESSING = "config.json", "preprocessor_config.json"
BACKBONE_FILES = NetworkFiles("backbone", (CONFIG, PREPROCESSING, WEIGHTS), "facebook/dinov2-small")

_RECORD = "pretrained.backbone"
_loading = threading.Lock()


@record(_RECORD)
@dataclass(frozen=True)
class Backbone:
    """A network, known by the ``digest`` of its files. The ``name`` is never read as a path or fetched.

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

        It records where the files are, so that models trained with them work in any process that shares
        the cache.
        """
        folder, name = BACKBONE_FILES.find(source)
        backbone = cls(name, BACKBONE_FILES.digest(folder), *_preprocessing(folder))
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
            if not BACKBONE_FILES.missing_from(folder) and BACKBONE_FILES.digest(folder) == self.digest:
                return folder
        raise InputError(
            f"The model needs the backbone {self.name!r} with the digest {self.digest[:12]}, which was "
            "not found on this machine. Name its folder, or allow its download, with "
            f"--backbone {shlex.quote(self.name) if HUB_NAME.fullmatch(self.name) else 'FOLDER'} "
            "(in Python, load(path, backbone=...))."
        )

    def _places(self) -> Iterator[Path]:
        with suppress(FileNotFoundError):
            yield Path(os.fsdecode(self._location_file.read_bytes()))
        if HUB_NAME.fullmatch(self.name) and (folder := BACKBONE_FILES.cached(self.name)):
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


@lru_cache(maxsize=2)
def _network(backbone: Backbone) -> Network:
    folder = backbone.folder()
    from msmodels.pretrained.network import Network

    return Network(folder, backbone)


def _preprocessing(folder: Path) -> tuple[float, bool]:
    """The value of a white pixel as the network was trained on it, and whether pixels were normalised."""
    try:
        steps = json.loads((folder / PREPROCESSING).read_bytes())
        factor = (steps.get("rescale_factor") or 1 / 255) if steps.get("do_rescale", True) else 1
        return round(255.0 * factor, 6), bool(steps.get("do_normalize", True))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"The backbone in {folder} cannot be used: {error}") from error


def _backbones(node: Any) -> Iterator[Backbone]:
    """Those in a flattened model, wherever it keeps them."""
    if isinstance(node, dict) and node.get("record") == _RECORD:
        yield Backbone(**node["fields"])
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _backbones(child)
