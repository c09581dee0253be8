"""Finding image files. Nothing here decodes one, so a wrong path is reported at once."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from msmodels.batches import grouped
from msmodels.errors import InputError, collecting, some
from msmodels.output_marker import output_owners
from msmodels.reading.finding.formats import (
    READABLE,
    has_image_ending,
    has_readable_ending,
    image_format,
    is_container,
    may_be_image,
    naming_file,
    printable,
    raise_if_transient,
    store_format,
    why_unreadable,
)
from msmodels.reading.finding.label_file import LabelFile
from msmodels.reading.finding.part import Part
from msmodels.reading.idx import idx_shape, is_idx_images
from msmodels.reading.tables import TABLE_ENDINGS

_CLUTTER = {
    *("__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"),
    *("thumbs.db", "desktop.ini"),
}
_ENDINGS_NAMED = 20
_STORE_MEMBER = re.compile(r"(?<=\.zarr)/.*")
_DOCUMENT = re.compile(
    r"(read[-_ ]?me[^.]*|licen[cs]e|copying|notice|citation|authors|changelog)(\.(txt|md|rst|pdf|html|cff))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Entry:
    """An image yet to be read. ``name`` is unique in its list; ``index`` is its row in an IDX file."""

    path: Path
    name: str
    label: str | None = None
    group: str | None = None
    mask: Path | None = None
    index: int | None = None
    part: Part | None = None
    """Which of its file's images it is, or which files are joined to make it."""
    suffix: str = ""
    """What tells it from its file's other images, such as ``_t3``."""
    mask_part: Part | None = None
    label_files: tuple[LabelFile, ...] = ()
    """Set where ``mask`` is not simply one mask image."""
    is_large: bool = False
    """Whether its header promises so many pixels that it is read by region."""

    @property
    def title(self) -> str:
        """Its path as tables give it, followed by which of the file's images it is."""
        which = self.suffix[1:] if self.index is None else self.index
        return printable(f"{self.path}#{which}" if which != "" else self.path)


class Listing(list[Entry]):
    """Entries, with sentences about the files that were found and are not among them."""

    def __init__(self, entries: Sequence[Entry] = (), notes: Sequence[str] = ()) -> None:
        super().__init__(entries)
        self.notes = tuple(notes)


@dataclass(frozen=True)
class Contents:
    """The files below a folder: possible images, and the rest. Clutter and our outputs are omitted."""

    images: list[Entry]
    others: list[Entry]

    def for_training(self) -> "Contents":
        """An archive or a PDF counts as an image only among images, not beside their folders."""
        folders = {entry.path.parent for entry in self.images if not is_container(entry.name)}
        images = [entry for entry in self.images if entry.path.parent in folders]
        apart = [entry for entry in self.images if entry.path.parent not in folders]
        return Contents(images, self.others + apart)

    def listing(self) -> Listing:
        return Listing(self.images, files_note("These files are not used as images", self.others))


class ListingError(InputError):
    """Some files are misplaced. ``entries`` are the others, which can still be checked for damage."""

    def __init__(self, *problems: str, entries: Sequence[Entry] = ()) -> None:
        super().__init__(*problems)
        self.entries = list(entries)


def list_inputs(paths: Sequence[Path]) -> Listing:
    """The images in files, folders and IDX files, each once. Names that collide gain their folders."""
    found: dict[tuple[str, int | None], Entry] = {}
    problems: list[str] = []
    notes: list[str] = []
    for path in map(Path, paths):
        with collecting(problems):
            entries = Listing(list_idx(path)) if is_idx_images(path) else list_images(path)
            notes += entries.notes
            for entry in entries:
                found.setdefault((os.path.abspath(entry.path), entry.index), entry)  # noqa: PTH100
    if problems:
        raise InputError(*problems)
    uses = Counter(entry.name for entry in found.values())
    clashing = {key: entry for key, entry in found.items() if uses[entry.name] > 1}
    if clashing:
        root = os.path.commonpath([place for place, _ in clashing])
        for (place, index), entry in clashing.items():
            name = printable(Path(place).relative_to(root).as_posix())
            found[place, index] = replace(entry, name=name if index is None else f"{name}#{index}")
    return Listing(with_unique_names(list(found.values())), list(dict.fromkeys(notes)))


def list_images(path: Path, exclude: Sequence[Path] = (), *, training: bool = False) -> Listing:
    """One file, or every image below a folder, named by its path from there."""
    if is_one_file(path):
        return Listing([Entry(path, display_name(path.name))])
    contents = folder_contents(path, exclude)
    if entries := (contents.for_training() if training else contents).listing():
        return entries
    raise InputError(f"{path} holds no images ({READABLE}).", *entries.notes)


def is_one_file(path: Path) -> bool:
    """A Zarr store counts as one."""
    return path.is_file() or (path.is_dir() and bool(store_format(path)))


def find_images(folder: Path, exclude: Sequence[Path] = ()) -> Listing:
    """Every image below ``folder``, in the order of their names."""
    return folder_contents(folder, exclude).listing()


def folder_contents(folder: Path, exclude: Sequence[Path] = ()) -> Contents:
    """Whatever cannot be opened is among the images, so that it is refused by name and stops no other."""
    if not folder.is_dir():
        raise InputError(f"{folder} does not exist.")
    skipped = frozenset({folder.resolve(), *(Path(path).resolve() for path in exclude)})
    try:
        files = sorted(_walk(folder, "", skipped), key=lambda entry: (display_name(entry.name), entry.path))
    except OSError as error:
        raise_if_transient(error)
        raise InputError(f"{error.filename}: {error.strerror}.") from error
    images, others = [], []
    for entry in files:
        if _is_image(entry.path):
            images.append(entry)
        elif not _DOCUMENT.fullmatch(entry.path.name):
            others.append(entry)
    return Contents(with_unique_names(images), others)


def files_note(sentence: str, entries: Sequence[Entry]) -> list[str]:
    """One sentence that names the first files of each ending, or none if there are no files."""
    by_ending = list(grouped(entries, lambda entry: entry.path.suffix.lower()).values())
    named = "; ".join(some([printable(entry.path) for entry in same]) for same in by_ending[:_ENDINGS_NAMED])
    more = f"; {len(entries):,} files in all" if len(by_ending) > _ENDINGS_NAMED else ""
    return [f"{sentence}: {named}{more}."] if entries else []


def refusals(entries: Sequence[Entry]) -> dict[Entry, str]:
    """Why each of the entries that cannot be opened is refused. Usual endings are not checked."""
    found = {}
    for entry in entries:
        if not has_readable_ending(entry.path.name):
            try:
                with naming_file(entry.path):
                    if image_format(entry.path) is None:
                        raise InputError(why_unreadable(entry.path))
                    if entry.part is None:
                        from msmodels.reading.images.decoding import series_in

                        series_in(entry.path)
            except InputError as error:
                found[entry] = str(error)
    return found


def list_idx(path: Path) -> list[Entry]:
    name = display_name(path.name)
    return [Entry(path, f"{name}#{index}", index=index) for index in range(idx_shape(path)[0])]


def with_unique_names(entries: Sequence[Entry]) -> list[Entry]:
    """Names become `display_name`s, except those that only their Unicode form tells apart."""
    forms = Counter(map(display_name, {entry.name for entry in entries}))
    uses: Counter[str] = Counter()
    unique = []
    for entry in entries:
        name = display_name(entry.name)
        name = name if forms[name] == 1 else entry.name
        uses[name] += 1
        name += f" ({uses[name]})" if uses[name] > 1 else ""
        unique.append(entry if name == entry.name else replace(entry, name=name))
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


def file_size(entry: Entry) -> int:
    """In bytes. It is 0 for a row of an IDX file, and for a file that cannot be opened."""
    with suppress(OSError):
        return entry.path.stat().st_size if entry.index is None else 0
    return 0


def display_name(name: str) -> str:
    """A file's name as text that compares equal on every system; macOS stores accents apart from letters."""
    return unicodedata.normalize("NFC", printable(name))


def is_clutter(name: str) -> bool:
    """Whether a file or folder is one that systems and editors leave behind."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def _walk(
    folder: Path, prefix: str, skipped: frozenset[Path], outputs: frozenset[str] = frozenset()
) -> Iterator[Entry]:
    """Files by their relative names. Links are followed, except back to a folder that we are in.

    A Zarr store, or a folder that may not be opened, is listed as one file.
    """
    with os.scandir(folder) as scan:
        children = [child for child in scan if not is_clutter(child.name) or _is_hidden_image(child.name)]
    if written := output_owners(folder):
        outputs |= {prefix + _STORE_MEMBER.sub("", name) for name in written}
    # A MIRAX slide keeps its tiles in a folder of the same name.
    slides = {child.name[:-5] for child in children if child.name.lower().endswith(".mrxs")}
    for child in children:
        path, name = folder / child.name, prefix + child.name
        if not _is_open_folder(child) or store_format(path):
            if name not in outputs:
                yield Entry(path, printable(name))
        elif (real := path.resolve()) not in skipped and child.name not in slides:
            yield from _walk(path, f"{name}/", skipped | {real}, outputs)


def _is_open_folder(child: os.DirEntry[str]) -> bool:
    try:
        return child.is_dir() and os.access(child, os.R_OK | os.X_OK)
    except OSError as error:
        raise_if_transient(error)
        return False


def _is_hidden_image(name: str) -> bool:
    """macOS keeps a file's attributes in ``._name``, which is no image."""
    return name.startswith(".") and not name.startswith("._") and has_image_ending(name)


def _is_image(path: Path) -> bool:
    if path.name.startswith(".") or (is_container(path.name) and _DOCUMENT.fullmatch(path.name)):
        return False
    try:
        return may_be_image(path) or path.is_dir()
    except OSError as error:
        raise_if_transient(error)
        return path.suffix.lower() not in TABLE_ENDINGS and not _DOCUMENT.fullmatch(path.name)
