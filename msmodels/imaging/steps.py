"""The step with which both pipelines begin."""

from dataclasses import replace

from msmodels.imaging.image_set import ImageSet
from msmodels.imaging.normalization import Normalization


def normalize(images: ImageSet, n_jobs: int | None = None) -> ImageSet:
    """Fit the normalisation. Later steps apply it as they read, so the images are not held twice."""
    return replace(images, normalization=Normalization.fit(images.in_any_order()))
