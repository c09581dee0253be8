"""Digests for the markers of the first release, which say who wrote a file but not what it held."""

import filecmp
import io
from pathlib import Path

from msmodels.output_marker import OUTPUT_MARKER, Written, read_marker


def migrated_marker(folder: Path) -> dict[str, Written]:
    """A file gets the digest of its present content only if something shows that nobody has edited it."""
    files = read_marker(folder)
    for name, file in files.items():
        if file.stamp is None:
            unedited = (folder / name).is_file() and _is_unedited(folder, name)
            files[name] = (
                Written.of(folder / name, file.command) if unedited else Written(file.command, (), "")
            )
    return files


def _is_unedited(folder: Path, name: str) -> bool:
    path = folder / name
    if name in ("history.json", "history.csv"):
        return True  # They are only ever extended.
    if any(filecmp.cmp(path, copy, shallow=False) for copy in folder.glob(f"versions/*/{path.name}")):
        return True
    # A run that finished wrote its marker last.
    if path.stat().st_mtime_ns > (folder / OUTPUT_MARKER).stat().st_mtime_ns:
        return False
    # Copying a folder resets its times, and so cannot vouch for the files that people correct.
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
