"""Finding image files. Nothing here decodes one, so a wrong path is reported at once."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from msmodels.errors import InputError
from msmodels.output_marker import output_owners
from msmodels.reading.formats import READABLE, has_image_ending, image_format, is_passing
from msmodels.reading.idx import idx_shape, is_idx_images

_CLUTTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "thumbs.db"}


@dataclass(frozen=True)
class Entry:
    """An image yet to be read. ``name`` is unique in its list; ``index`` is its row in an IDX file."""

    path: Path
    name: str
    label: str | None = None
    group: str | None = None
    mask: Path | None = None
    index: int | None = None


class Listing(list[Entry]):
    """Entries, with sentences about the files that were found and are not among them."""

    def __init__(self, entries: Sequence[Entry] = (), notes: Sequence[str] = ()) -> None:
        super().__init__(entries)
        self.notes = tuple(notes)


class ListingError(InputError):
    """Some files are misplaced. ``entries`` are the others, which can still be checked for damage."""

    def __init__(self, *problems: str, entries: Sequence[Entry] = ()) -> None:
        super().__init__(*problems)
        self.entries = list(entries)


def list_inputs(paths: Sequence[Path]) -> list[Entry]:
    """The images in files, folders and IDX files, each once. Names that collide gain their folders."""
    found: dict[tuple[str, int | None], Entry] = {}
    problems: list[str] = []
    for path in map(Path, paths):
        try:
            entries = list_idx(path) if is_idx_images(path) else list_images(path)
        except InputError as error:
            problems += error.problems
            continue
        for entry in entries:
            found.setdefault((os.path.abspath(entry.path), entry.index), entry)  # noqa: PTH100
    if problems:
        raise InputError(*problems)
    uses = Counter(entry.name for entry in found.values())
    clashing = {key: entry for key, entry in found.items() if uses[entry.name] > 1}
    if clashing:
        root = os.path.commonpath([place for place, _ in clashing])
        for (place, index), entry in clashing.items():
            name = display_name(Path(place).relative_to(root).as_posix())
            found[place, index] = replace(entry, name=name if index is None else f"{name}#{index}")
    return with_unique_names(list(found.values()))


def list_images(path: Path, exclude: Sequence[Path] = ()) -> list[Entry]:
    """One file, or every image below a folder, named by its path from there."""
    if path.is_file():
        return [Entry(path, display_name(path.name))]
    if entries := find_images(path, exclude):
        return entries
    raise InputError(f"{path} holds no images ({READABLE}).")


def find_images(folder: Path, exclude: Sequence[Path] = ()) -> list[Entry]:
    """Every image below ``folder``, in the order of their names."""
    if not folder.is_dir():
        raise InputError(f"{folder} does not exist.")
    files = _walk(folder, "", frozenset({folder.resolve(), *(Path(path).resolve() for path in exclude)}))
    try:
        entries = [Entry(path, display_name(name)) for path, name in files if _is_image(path)]
    except OSError as error:
        if is_passing(error):
            raise
        raise InputError(f"{error.filename}: {error.strerror}.") from error
    return with_unique_names(sorted(entries, key=lambda entry: (entry.name, entry.path)))


def list_idx(path: Path) -> list[Entry]:
    name = display_name(path.name)
    return [Entry(path, f"{name}#{index}", index=index) for index in range(idx_shape(path)[0])]


def with_unique_names(entries: Sequence[Entry]) -> list[Entry]:
    uses: Counter[str] = Counter()
    unique = []
    for entry in entries:
        uses[entry.name] += 1
        count = uses[entry.name]
        unique.append(entry if count == 1 else replace(entry, name=f"{entry.name} ({count})"))
    return unique


def with_groups(entries: Sequence[Entry], groups: str | None) -> list[Entry]:
    """``entries`` in the groups that the setting describes."""
    if groups is None:
        return list(entries)
    if groups == "folder":
        found = [str(PurePosixPath(entry.name).parent) for entry in entries]
    else:
        found = search_names(entries, groups, "--groups")
    return [replace(entry, group=group) for entry, group in zip(entries, found, strict=True)]


def search_names(entries: Sequence[Entry], pattern: str, flag: str) -> list[str]:
    """What a regular expression finds in each name: its bracketed parts if it has any, or else the match."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(f"{flag} '{pattern}' is not a regular expression: {error}.") from error
    matches = [expression.search(entry.name) for entry in entries]
    found = ["/".join(match.groups("") or [match[0]]) if match else "" for match in matches]
    if missed := [entry.name for entry, text in zip(entries, found, strict=True) if not text]:
        raise InputError(f"{flag} '{pattern}' finds nothing in {some(missed)}.")
    return found


def some(names: Sequence[str], shown: int = 5) -> str:
    """The first few of ``names``, for a sentence."""
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def display_name(name: str) -> str:
    """A file's name as text that compares equal on every system; macOS stores accents apart from letters."""
    return unicodedata.normalize(
        "NFC", name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    )


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that systems and editors leave behind."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def _walk(
    folder: Path, prefix: str, closed: frozenset[Path], outputs: frozenset[str] = frozenset()
) -> Iterator[tuple[Path, str]]:
    """Files and their relative names. Links are followed, except back to a folder that we are in."""
    if written := output_owners(folder):
        outputs |= {prefix + name for name in written}
    with os.scandir(folder) as scan:
        children = [child for child in scan if not is_clutter(child.name)]
    for child in children:
        path, name = folder / child.name, prefix + child.name
        if not child.is_dir():
            if name not in outputs:
                yield path, name
        elif (real := path.resolve()) not in closed:
            yield from _walk(path, f"{name}/", closed | {real}, outputs)


def _is_image(path: Path) -> bool:
    return has_image_ending(path.name) or (path.is_file() and image_format(path) is not None)
