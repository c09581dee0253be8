"""Finding a pretrained network's files, in a folder or on the Hugging Face Hub."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msmodels.errors import InputError

WEIGHTS = "model.safetensors"
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?")


@dataclass(frozen=True)
class NetworkFiles:
    """The ``names`` of the only files that are read for a kind of network, which messages call ``noun``."""

    noun: str
    names: Sequence[str]
    example: str

    def check(self, source: Any) -> None:
        """Raise an `InputError` for whatever can be found wrong without reading the weights."""
        if not isinstance(source, str | os.PathLike) or not (
            HUB_NAME.fullmatch(str(source)) or (source and Path(source).expanduser().is_dir())
        ):
            raise InputError(
                f"The {self.noun} is {source!r}. Expected a folder that exists, or a hub name such as "
                f"{self.example!r}."
            )
        check_installed()

    def find(self, source: str | os.PathLike[str]) -> tuple[Path, str]:
        """The files' folder and their name, for a folder or for the hub's ``owner/name[@revision]``.

        This alone downloads, and only what the hub's local cache lacks.
        """
        self.check(source)
        if (folder := Path(source).expanduser()).is_dir():
            folder = folder.resolve()
            name = folder.name
        else:
            folder = self.cached(str(source)) or self._downloaded(str(source))
            name = f"{str(source).partition('@')[0]}@{folder.name}"
        if missing := self.missing_from(folder):
            raise InputError(
                f"The {self.noun} {source} has no {' and no '.join(missing)}. Expected a network like "
                f"{self.example}, with its weights as safetensors: other formats can run code. "
                "If its download was cut short, run the same command again with a connection to the hub."
            )
        return folder, name

    def cached(self, name: str) -> Path | None:
        """Their folder in the hub's local cache."""
        with suppress(OSError, ValueError):
            if not self.missing_from(folder := snapshot(name, self.names, download=False)):
                return folder
        return None

    def missing_from(self, folder: Path) -> list[str]:
        return [name for name in self.names if not (folder / name).is_file()]

    def digest(self, folder: Path) -> str:
        total = hashlib.sha256()
        for name in self.names:
            with (folder / name).open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()

    def _downloaded(self, name: str) -> Path:
        try:
            return snapshot(name, self.names, download=True)
        except Exception as error:  # Each of the hub's transports has its own errors for a broken connection.
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            raise InputError(
                f"The {self.noun} {name} is no folder, and cannot be downloaded: {reason}",
                "If the download was cut short, run the same command again.",
            ) from error


def check_installed() -> None:
    if not all(map(find_spec, ("huggingface_hub", "safetensors", "torch", "transformers"))):
        raise InputError(
            "A backbone or --network needs an extra. In the checkout, run: "
            "uv pip install --torch-backend cpu -e '.[pretrained]'"
        )
    # The hub's client reads this when it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def snapshot(name: str, files: Sequence[str], *, download: bool) -> Path:
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    return Path(
        snapshot_download(
            repository, revision=revision or None, allow_patterns=list(files), local_files_only=not download
        )
    )
