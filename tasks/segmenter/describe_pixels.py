"""The stage that computes each image's feature planes, once for all the classifiers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from msmodels.data_contracts.segmentation import PIXEL_FEATURES
from msmodels.model_file.records import record
from msmodels.scale_space.boxes import extent, whole
from msmodels.stacking.features import PixelFeatures
from msmodels.stacking.geometry import Geometry
from msmodels.stacking.lighting import Exposure, for_training
from msmodels.stacking.tiled_image import TiledImage
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.runtime.image_cache import cached_by_image
from msmodels.tasks.runtime.store import Ref, put_array
from msmodels.tasks.runtime.task import task
from msmodels.tasks.segmenter.sample_pixels import Sampled, scene_of, spacings
from msmodels.threads import thread_map

_BATCH_PIXELS = 2**21, 2**24
_BATCHES = 8


@record("described-pixels")
@dataclass(frozen=True)
class PixelBatch:
    """Normalised images, with each one's gain and noise for training.

    ``planes`` holds each image's features by source, or none for one so large that it is described by tiles.
    """

    images: ImageSet
    features: tuple[PixelFeatures, ...]
    depth_spacings: tuple[float | None, ...]
    lighting: tuple[tuple[float, float], ...]
    planes: tuple[tuple[Ref, ...], ...]
    guides: tuple[Ref, ...] = ()

    def scene(self, row: int) -> TiledImage:
        gain, noise = self.lighting[row]
        return replace(
            scene_of(self.images, row, self.features, self.depth_spacings[row]),
            described=tuple(ref.array() for ref in self.planes[row]) or None,
            guide=self.guides[row].array() if self.guides else None,
            gain=gain,
            noise=noise,
        )


def pixel_batches(images: ImageSet) -> Iterator[ImageSet]:
    """A few for a cluster to share, unless they would be too small to pay or too large to lose in a crash."""
    return images.batches(np.clip(images.sizes.sum() / _BATCHES, *_BATCH_PIXELS))


def describe_pixels(images: ImageSet, sampled: Sampled) -> list[PixelBatch]:
    """Describe normalised images, with one task for each batch."""
    recipe = sampled.plan.recipe
    return describe_batch.map(
        pixel_batches(images), recipe.features, sampled.geometry, sampled.exposure, recipe.tuned
    )


@task("pixel features")
def describe_batch(
    images: ImageSet,
    features: tuple[PixelFeatures, ...],
    geometry: Geometry,
    exposure: Exposure | None,
    noisy: bool,
) -> PixelBatch:
    """Store the planes of each image. Costly ones are computed only if the cache lacks them."""
    table, depths = images.table, tuple(map(geometry.depth_spacing_of, spacings(images)))

    def describe(row: int) -> tuple[tuple[float, float], tuple[Ref, ...], tuple[int, int, int]]:
        scene = for_training(scene_of(images, row, features, depths[row]), exposure, noisy)
        if len(scene.tiles()) == 1:
            planes, box = (
                [_planes(scene, source, table["digest"].iat[row]) for source in features],
                whole(scene.shape),
            )
            refs = tuple(map(put_array, planes))
        else:
            (*planes,), box = scene.planes((slice(0, 1),) * 3)
            refs = ()
        sizes = sum(map(len, planes)), math.prod(extent(box)), min(part[0].size for part in planes)
        return (scene.gain, scene.noise), refs, sizes

    lighting, refs, sizes = zip(*thread_map(describe, range(len(table))), strict=True)
    summary = pd.DataFrame(sizes, columns=["features", "pixels", "described"])
    PIXEL_FEATURES.check(summary.assign(image=table["name"]))
    return PixelBatch(images, features, depths, lighting, refs)


def _planes(scene: TiledImage, source: PixelFeatures, digest: str) -> np.ndarray:
    def compute(_: list[int]) -> tuple[np.ndarray, ...]:
        return replace(scene, features=(source,)).planes(whole(scene.shape))[0]

    if not source.costly:
        return compute([0])[0]
    settings = source, scene.normalization, scene.depth_spacing, scene.gain, scene.noise
    return cached_by_image((digest, settings), [digest], compute)[0]  # So no other image's index is searched.
