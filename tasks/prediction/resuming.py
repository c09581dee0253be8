"""What is kept of a large image while a run lasts, so that the next goes on where a killed one stopped."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from msmodels.atomic import replacing
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import digest
from msmodels.model_file.records import flatten
from msmodels.output_marker import size_and_time
from msmodels.reading.finding.formats import members
from msmodels.reading.finding.listing import Entry
from msmodels.tasks.runtime.fingerprint import fingerprint

Tables = dict[str, pd.DataFrame]
"""Tables by their file names."""


@dataclass(frozen=True)
class Checkpoint:
    """A folder with the unfinished ``tiles`` of an image, or else its finished files, row and tables."""

    folder: Path

    @classmethod
    def of(cls, parent: Path, entry: Entry, picture: Picture, estimator: Any, *settings: Any) -> "Checkpoint":
        """What was kept for other pixels, another model or other ``settings`` is deleted."""
        pixels: Any = picture.pixels
        missing = None if picture.nodata is None else picture.nodata[..., :: pixels.step, :: pixels.step]
        stamps = [size_and_time(path) for path in (entry.path, entry.mask, *members(entry.path)) if path]
        arrays: list[np.ndarray] = []
        model = flatten(estimator, arrays), arrays
        folder = (
            parent / fingerprint([entry, stamps, digest(pixels.overview), missing, model, *settings])[:16]
        )
        for other in set(parent.glob("*")) - {folder}:
            shutil.rmtree(other)
        return cls(folder)

    @property
    def tiles(self) -> Path:
        return self.folder / "tiles"

    @property
    def is_finished(self) -> bool:
        return (self.folder / "row.json").exists()

    def empty_files(self) -> Path:
        """Where to write the image's files."""
        shutil.rmtree(files := self.folder / "files", ignore_errors=True)
        files.mkdir(parents=True)
        return files

    def finish(self, row: dict[str, Any], tables: Tables) -> None:
        for name, table in tables.items():
            table.to_parquet(self.folder / f"{name}.parquet")
        with replacing(self.folder / "row.json") as unfinished:
            unfinished.write_text(json.dumps(row, default=lambda value: value.item()))
        shutil.rmtree(self.tiles, ignore_errors=True)

    def restore(self, staged: Path) -> tuple[dict[str, Any], Tables]:
        """Copy the finished files to the run's own, and give the row and the tables."""
        shutil.copytree(self.folder / "files", staged, dirs_exist_ok=True)
        tables = {path.stem: pd.read_parquet(path) for path in sorted(self.folder.glob("*.parquet"))}
        return json.loads((self.folder / "row.json").read_text()), tables
