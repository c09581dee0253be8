"""The marker: a hidden file in an output folder that lists the files that we wrote, with their digests."""

import filecmp
import hashlib
import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from msmodels.atomic import replacing

OUTPUT_MARKER = ".msmodels-output"
"""The files that it lists are not read as input, unless someone has changed them."""


@dataclass(frozen=True)
class Written:
    """A file that ``command`` wrote.

    ``digests`` holds its SHA-256, or two while it is being replaced, or none if its content is unknown.
    ``stamp`` is its size and time, or None in a marker of the first release, which held only commands.
    """

    command: str
    digests: tuple[str, ...] = ()
    stamp: str | None = None

    @classmethod
    def of(cls, path: Path, command: str) -> "Written":
        return cls(command, (file_digest(path),), size_and_time(path))


def read_marker(folder: Path) -> dict[str, Written]:
    """The files that we wrote below ``folder``, by their relative names. A damaged marker lists none."""
    try:
        return {
            name: Written(entry)
            if isinstance(entry, str)
            else Written(entry["command"], tuple(entry["digests"]), entry["stamp"])
            for name, entry in json.loads((folder / OUTPUT_MARKER).read_bytes()).items()
        }
    except (FileNotFoundError, ValueError, AttributeError, KeyError, TypeError):
        return {}


def migrated_marker(folder: Path) -> dict[str, Written]:
    """`read_marker`, with digests added to a marker of the first release, which has none.

    A file gets the digest of its present content only if something shows that nobody has edited it.
    """
    files = read_marker(folder)
    for name, file in files.items():
        if file.stamp is None:
            unedited = (folder / name).is_file() and _is_unedited(folder, name)
            files[name] = (
                Written.of(folder / name, file.command) if unedited else Written(file.command, (), "")
            )
    return files


def write_marker(folder: Path, files: Mapping[str, Written]) -> None:
    with replacing(folder / OUTPUT_MARKER) as partial:
        partial.write_text(json.dumps({name: asdict(file) for name, file in files.items()}, indent=0))


def output_owners(folder: Path) -> dict[str, str]:
    """The command that wrote each of our files below ``folder``. A file edited since is the user's."""
    return {
        name: file.command for name, file in read_marker(folder).items() if not _edited(folder / name, file)
    }


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def size_and_time(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}@{status.st_mtime_ns}"


def _edited(path: Path, file: Written) -> bool:
    """Listing a folder must be quick, so only a file with another size or time is read."""
    try:
        return (
            bool(file.digests) and size_and_time(path) != file.stamp and file_digest(path) not in file.digests
        )
    except OSError:
        return False


def _is_unedited(folder: Path, name: str) -> bool:
    path = folder / name
    if name in ("history.json", "history.csv"):
        return True  # They are only ever extended.
    if any(filecmp.cmp(path, copy, shallow=False) for copy in folder.glob(f"versions/*/{path.name}")):
        return True
    # A run that finished wrote its marker last.
    if path.stat().st_mtime_ns > (folder / OUTPUT_MARKER).stat().st_mtime_ns:
        return False
    # Copying a folder resets its times. Masks are the files that people correct, so they get one more check.
    return not name.startswith("masks/") or _is_encoded_as_ours(path)


def _is_encoded_as_ours(mask: Path) -> bool:
    """An editor saves the same pixels as other bytes."""
    from PIL import Image

    again = io.BytesIO()
    try:
        with Image.open(mask, formats=["PNG"]) as image:
            image.save(again, "PNG", compress_level=3)
    except OSError:
        return False
    return again.getvalue() == mask.read_bytes()
