"""The stage that deals the training images to folds, and draws labelled pixels from each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from msmodels.data_contracts.segmentation import PIXEL_SAMPLES
from msmodels.imaging.copies.seen import SeenImages
from msmodels.imaging.groups import linked_groups
from msmodels.imaging.input_spec import InputSpec
from msmodels.model_file.records import record
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.features import PixelFeatures
from msmodels.stacking.geometry import Geometry, Spacing
from msmodels.stacking.lighting import Exposure
from msmodels.stacking.tiled_image import TiledImage
from msmodels.stacking.training.candidates import Plan, draw_samples
from msmodels.stacking.training.examples import class_numbers
from msmodels.stacking.training.sampling import Samples, place_matters
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.runtime.store import Ref, put_value
from msmodels.tasks.runtime.task import task
from msmodels.threads import thread_map


@record("sampled-pixels")
@dataclass(frozen=True)
class Sampled:
    """``samples`` holds the `Samples` of all the images, whose labels are positions in ``classes``."""

    plan: Plan
    spec: InputSpec
    geometry: Geometry
    exposure: Exposure | None
    framing: bool
    classes: np.ndarray
    samples: Ref
    seen: SeenImages


def present_classes(images: ImageSet) -> np.ndarray:
    """The class numbers that the masks hold, which may be fewer than their coding has."""
    return np.flatnonzero(_class_sizes(images)).astype(images.masks[0].dtype)


def spacings(images: ImageSet) -> list[Spacing]:
    return [None if spacing is None else tuple(spacing) for spacing in images.table["spacing"]]


def scene_of(
    images: ImageSet, row: int, features: tuple[PixelFeatures, ...], depth_spacing: float | None
) -> TiledImage:
    assert images.normalization is not None, "the images are normalised first"
    return TiledImage.of(images.images[row], images.normalization, features, depth_spacing)


@task("samples")
def sample_pixels(images: ImageSet, recipe: SegmenterConfig, positive: int | None) -> Sampled:
    """Draw a stratified sample from each mask. ``positive`` is a position in the `present_classes`."""
    classes, masks = present_classes(images), images.masks
    plan = Plan.make(recipe, _class_sizes(images)[classes], positive, linked_groups(images.table["group"]))
    geometry = Geometry.of([mask.shape for mask in masks], spacings(images))

    def draw(image: int) -> Samples:
        mask = class_numbers(masks[image], classes)
        return draw_samples(plan, image, mask.reshape(-1, *mask.shape[-2:]))

    drawn = thread_map(draw, range(len(images)))
    PIXEL_SAMPLES.check(sample_summary(drawn, masks, classes).assign(image=images.table["name"]))
    samples, scenes = Samples.joined(drawn), (scene_of(images, row, (), None) for row in range(len(images)))
    exposure = Exposure.fit(scenes, samples) if recipe.tuned else None
    framing = place_matters(samples, [(1, *mask.shape)[-3:] for mask in masks])
    return Sampled(
        plan,
        images.input_spec("pixels"),
        geometry,
        exposure,
        framing,
        classes,
        put_value(samples),
        images.as_seen(),
    )


def sample_summary(
    drawn: Sequence[Samples], masks: Sequence[np.ndarray], classes: np.ndarray
) -> pd.DataFrame:
    rows = [
        (
            len(own.labels),
            len(np.unique(own.positions)),
            (mask.flat[own.positions] == classes[own.labels]).sum(),
        )
        for own, mask in zip(drawn, masks, strict=True)
    ]
    return pd.DataFrame(rows, columns=["drawn", "distinct", "true_to_mask"])


def _class_sizes(images: ImageSet) -> np.ndarray:
    return np.sum(images.table["class_pixels"].tolist(), axis=0)
