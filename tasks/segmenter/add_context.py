"""The stage that turns out-of-fold likelihood maps into the next classifier's features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from msmodels.data_contracts.segmentation import CONTEXT
from msmodels.model_file.records import record
from msmodels.stacking.storage import allocate, release
from msmodels.stacking.tiled_image import TiledImage
from msmodels.stacking.training.candidates import advance
from msmodels.tasks.runtime.store import Ref, put_array
from msmodels.tasks.runtime.task import task
from msmodels.tasks.segmenter.describe_pixels import PixelBatch
from msmodels.tasks.segmenter.sample_pixels import Sampled
from msmodels.threads import thread_map


@record("batch-in-context")
@dataclass(frozen=True)
class BatchInContext:
    """A batch from image ``first``, with each growing track's table, and maps if a stage may follow."""

    batch: PixelBatch
    first: int
    maps: tuple[Ref | None, ...]
    tables: tuple[Ref, ...] = ()


def without_context(batches: Sequence[PixelBatch]) -> list[BatchInContext]:
    firsts = np.cumsum([0, *(len(batch.planes) for batch in batches)]).tolist()
    return [
        BatchInContext(batch, first, (None,) * len(batch.planes))
        for batch, first in zip(batches, firsts, strict=False)
    ]


def joined_tables(parts: Sequence[BatchInContext]) -> list[np.ndarray]:
    by_track = zip(*(part.tables for part in parts), strict=True)
    return [np.hstack([ref.array() for ref in refs]) for refs in by_track]


@task("context")
def add_context(part: BatchInContext, sampled: Sampled, grown: Ref) -> BatchInContext:
    """Apply each track's newest classifier to the images it has not seen, and read that at the samples."""
    plan, samples, tracks = sampled.plan, sampled.samples.value(), grown.value()
    growing = [number for number, track in enumerate(tracks) if track.growing]
    last = len(tracks[growing[0]].cascade.stages) + 1 == plan.recipe.n_stages

    def advance_image(row: int) -> tuple[Ref | None, list[np.ndarray], tuple[int, ...]]:
        scene, image, earlier = part.batch.scene(row), part.first + row, part.maps[row]
        positions = samples.of_image(image).positions
        maps = (
            allocate((len(tracks), plan.n_classes, *scene.shape), np.uint16)
            if tracks[0].cascade.stages
            else None
        )
        tables = advance(plan, tracks, image, scene, positions, earlier.array() if earlier else None, maps)
        blank = 0 if maps is None else sum(_blank_pixels(scene, maps[number]) for number in growing)
        summary = len(tables[0]), len(positions), tables[0].shape[1], blank
        return None if maps is None or last else put_array(maps), tables, summary

    maps, tables, summaries = zip(*thread_map(advance_image, range(len(part.maps))), strict=True)
    summary = pd.DataFrame(summaries, columns=["features", "drawn", "described", "blank_pixels"])
    CONTEXT.check(summary.assign(image=part.batch.images.table["name"]))
    stored = tuple(put_array(np.hstack(track)) for track in zip(*tables, strict=True))
    return BatchInContext(part.batch, part.first, maps, stored)


def _blank_pixels(scene: TiledImage, maps: np.ndarray) -> int:
    count = 0
    for tile in scene.tiles(len(maps)):
        count += int(np.count_nonzero(maps[:, *tile].max(axis=0) == 0))
        release(maps)
    return count
