"""The first task: the user's files, decoded into the store and listed in a manifest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from msmodels.data_contracts.images import LABELLED_IMAGES, MASKED_IMAGES
from msmodels.imaging.conforming.input_spec import InputSpec
from msmodels.imaging.image_set import manifest
from msmodels.model_file.records import record
from msmodels.reading.datasets import read_dataset
from msmodels.reading.finding.listing import Entry, Listing
from msmodels.reading.finding.parts import is_plain_picture
from msmodels.reading.labels import list_labelled
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import ImageReading, LabelReading, MaskReading
from msmodels.tasks.operations.arrivals import content_digests
from msmodels.tasks.reports.dataset import file_paths, notes, overview
from msmodels.tasks.reports.page import Section, Table
from msmodels.tasks.runtime.outcomes import checked_once, remembered
from msmodels.tasks.runtime.stacked_arrays import put_arrays
from msmodels.tasks.runtime.store import Ref, put_table
from msmodels.tasks.runtime.task import task
from msmodels.tasks.stored_images import STORE_COLUMNS, StoredImages


@record("ingested")
@dataclass(frozen=True)
class Ingested:
    """The images, and what the report says of how they were read. ``role`` is "training" or "test"."""

    role: str
    images: StoredImages
    coding: MaskCoding | None
    paths: Ref
    overview: dict[str, Ref]
    notes: tuple[str, ...]

    def public_table(self) -> pd.DataFrame:
        """The manifest as a run folder keeps it, naming the user's files rather than the store's."""
        table = self.images.table.drop(columns=STORE_COLUMNS, errors="ignore")
        return pd.concat([self.paths.table(), table], axis=1).assign(role=self.role)

    def digests(self) -> dict[str, str | list[str]]:
        """Each image's digest by name, with its mask's if it has one."""
        table = self.images.table.set_index("name").sort_index()
        return (
            table["digest"].to_dict()
            if self.coding is None
            else table[["digest", "mask_digest"]].T.to_dict("list")
        )

    def section(self) -> Section:
        tables = [Table(ref.table(), caption) for caption, ref in self.overview.items()]
        return Section(f"The {self.role} images", [*self.notes, *tables], folded=not self.notes)


def ingest_labelled(
    data: Path, reading: LabelReading, role: str = "training", expected: InputSpec | None = None
) -> Ingested:
    """Read images and their classes."""
    return ingest_listed(list_labelled(data, reading), reading, role, expected=expected)


def ingest_masked(
    images: Path,
    masks: Path,
    reading: MaskReading,
    role: str = "training",
    coding: MaskCoding | None = None,
    expected: InputSpec | None = None,
) -> Ingested:
    """Read images and their masks, the masks by a model's ``coding`` if one is given."""
    return ingest_listed(list_masked(images, masks, reading), reading, role, coding, expected)


@task("ingest", cached=False)
def ingest_listed(
    entries: Sequence[Entry],
    reading: ImageReading,
    role: str = "training",
    coding: MaskCoding | None = None,
    expected: InputSpec | None = None,
) -> Ingested:
    """Decode the files. They can change under one path, so the task itself is never cached."""
    decode = partial(_decode, entries, reading, role, coding, expected)
    # Masks and laboratory formats may draw on other files, such as a list of class names.
    if not all(map(_is_self_contained, entries)):
        return decode().ingested
    paths = dict.fromkeys(entry.path for entry in entries)
    digests = content_digests(paths)
    listed = ascii(list(entries)), entries.notes if isinstance(entries, Listing) else ()
    return remembered(
        [listed, ascii(digests), reading, role, coding, expected],
        decode,
        lambda decoded: decoded.is_complete and content_digests(paths) == digests,
    ).ingested


@record("decoded")
@dataclass(frozen=True)
class _Decoded:
    """``arrays`` names the files of the pixels, for the cache to check. A skipped file may work next time."""

    ingested: Ingested
    arrays: tuple[Ref, ...]
    is_complete: bool


def _decode(
    entries: Sequence[Entry],
    reading: ImageReading,
    role: str,
    coding: MaskCoding | None,
    expected: InputSpec | None,
) -> _Decoded:
    dataset = read_dataset(entries, reading, coding=coding, expected=expected, keep=put_arrays)
    table = checked_once(MASKED_IMAGES if dataset.coding else LABELLED_IMAGES, manifest(dataset.samples))
    images, paths = StoredImages.of(table), put_table(file_paths(dataset, table))
    tables = {caption: put_table(frame) for caption, frame in overview(dataset, table).items()}
    ingested = Ingested(role, images, dataset.coding, paths, tables, notes(dataset))
    return _Decoded(ingested, images.array_files(), not dataset.skipped)


def _is_self_contained(entry: Entry) -> bool:
    return not (entry.mask or entry.part) and (entry.index is not None or is_plain_picture(entry.path))
