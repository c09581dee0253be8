"""The stage that computes each image's feature planes, once for all the classifiers."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from msmodels.data_contracts.segmentation import PIXEL_FEATURES
from msmodels.model_file.records import record
from msmodels.scale_space.boxes import whole
from msmodels.stacking.features import PixelFeatures
from msmodels.stacking.geometry import Geometry
from msmodels.stacking.scene import Scene
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.memo import remembered
from msmodels.tasks.sample_pixels import spacings
from msmodels.tasks.stage import stage
from msmodels.tasks.store import Ref, put_array
from msmodels.threads import thread_map

BATCH_PIXELS = 2**21


@record("described-pixels")
@dataclass(frozen=True)
class PixelBatch:
    """Normalised images. ``planes`` is ``None`` for one so large that it is described tile by tile."""

    images: ImageSet
    features: tuple[PixelFeatures, ...]
    depth_spacings: tuple[float | None, ...]
    planes: tuple[Ref | None, ...]
    guides: tuple[Ref, ...] = ()

    def scene(self, row: int) -> Scene:
        images, planes = self.images, self.planes[row]
        assert images.normalization is not None, "the images are normalised first"
        scene = Scene.of(images.images[row], images.normalization, self.features, self.depth_spacings[row])
        guide = self.guides[row].array() if self.guides else None
        return replace(scene, described=planes.array() if planes else None, guide=guide)


def describe_pixels(
    images: ImageSet, features: tuple[PixelFeatures, ...], geometry: Geometry
) -> list[PixelBatch]:
    """Describe normalised images, with one task for each batch."""
    return describe_batch.map(
        PixelBatch(part, features, tuple(map(geometry.depth_spacing_of, spacings(part))), (None,) * len(part))
        for part in images.batches(BATCH_PIXELS)
    )


@stage("pixel features")
def describe_batch(batch: PixelBatch) -> PixelBatch:
    """Store the planes of each image. Costly ones are computed only if the cache lacks them."""
    table = batch.images.table

    def describe(row: int) -> tuple[Ref | None, tuple[int, int, int]]:
        scene = batch.scene(row)
        if len(scene.tiles) > 1:
            return None, (len(scene.planes((slice(0, 1),) * 3)), 1, 1)
        planes = np.concatenate(
            [_planes(scene, source, table["digest"].iat[row]) for source in batch.features]
        )
        return put_array(planes), (len(planes), math.prod(scene.shape), planes[0].size)

    refs, sizes = zip(*thread_map(describe, range(len(table))), strict=True)
    summary = pd.DataFrame(sizes, columns=["features", "pixels", "described"])
    PIXEL_FEATURES.check(summary.assign(image=table["name"]))
    return replace(batch, planes=refs)


def _planes(scene: Scene, source: PixelFeatures, digest: str) -> np.ndarray:
    def compute(_: list[int]) -> list[np.ndarray]:
        return [replace(scene, features=(source,)).planes(whole(scene.shape))]

    if not source.costly:
        return compute([0])[0]
    return remembered((source, scene.normalization, scene.depth_spacing), [digest], compute)[0]
