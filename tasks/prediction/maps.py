"""A classifier that maps large images, as the commands use it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from msmodels.dissimilarity.maps.mapping import map_tiles
from msmodels.dissimilarity.maps.tile_map import TileMap
from msmodels.imaging.large.banded import BandedPicture
from msmodels.imaging.picture import Picture
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.masks.writing import RASTER_SUFFIXES, mask_suffix, write_mask
from msmodels.reading.outlines.writing import outline_files, write_outlines
from msmodels.stacking.objects.measurements import in_one_unit
from msmodels.tasks.prediction.classifier import ClassifierModel
from msmodels.tasks.prediction.classifier_overlays import map_colours, map_overlay, overlay_file, save
from msmodels.tasks.prediction.model import Prediction, PredictOptions

TILES = "tiles.csv"
AREAS = "areas.csv"


class MapModel(ClassifierModel):
    """Writes a mask and an overlay for each image, and lists its tiles and the areas of its classes."""

    batched = False
    reads_by_region = True

    def conform(self, picture: Picture, options: PredictOptions) -> Picture:
        return replace(self.input_spec(options), labelled="pixels").conform(picture)

    def predict(self, pictures: Sequence[Picture], options: PredictOptions) -> list[Prediction]:
        (picture,) = map(BandedPicture.of, pictures)
        found = map_tiles(self.estimator, picture, options.tiling, options.shift)
        tiles, areas = (table.astype({"label": str}) for table in (found.to_frame(), found.areas()))
        shares = {f"share({row.label})": row.share for row in areas.iloc[: len(found.names) - 2].itertuples()}
        row = {"tiles": len(tiles), **shares, "novel_share": areas["share"].iat[len(shares)]}
        write = partial(self._write, picture, found, areas, options.extras)
        return [Prediction(row, {TILES: tiles, AREAS: areas}, write)]

    def image_files(self, name: str, options: PredictOptions) -> list[str]:
        outlines = outline_files(name) if "outlines" in options.extras else []
        return [
            *(f"masks/{name}{suffix}" for suffix in (".png", *RASTER_SUFFIXES)),
            overlay_file(name),
            *outlines,
        ]

    def table_files(self, options: PredictOptions) -> list[str]:
        return [TILES, AREAS]

    def finish_table(self, file: str, table: pd.DataFrame) -> pd.DataFrame:
        return in_one_unit(table) if file == AREAS else table

    def _write(
        self,
        picture: BandedPicture,
        found: TileMap,
        areas: pd.DataFrame,
        extras: Sequence[str],
        folder: Path,
        name: str,
    ) -> dict[str, str]:
        names = tuple(map(str, found.names))
        palette = tuple(f"#{colour.tobytes().hex()}" for colour in map_colours(found))
        coding = MaskCoding(names, tuple((value,) for value in range(len(names))), palette=palette)
        mask = f"masks/{name}{mask_suffix(coding, picture.shape, picture)}"
        values = found.mask if mask.endswith(".png") else cast(np.ndarray, found.lazy_mask)
        write_mask(folder / mask, values, coding, picture)
        save(map_overlay(picture, found, areas, self.estimator.normalization_), folder / overlay_file(name))
        if "outlines" in extras:
            colours = dict(zip(names, map_colours(found).tolist(), strict=True))
            classes, scale = dict(enumerate(names[:-1])), (picture.downsample,) * 2
            write_outlines(folder, name, found.lazy_mask, classes, scale=scale, colours=colours)
        return {"mask": mask, "overlay": overlay_file(name)}
