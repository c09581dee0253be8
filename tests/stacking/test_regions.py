"""An image that is too large for memory, such as a slide, needs only to load the regions that are indexed."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from msmodels import MSSLSegmenter, Picture
from msmodels.imaging import normalization
from msmodels.runner import Runner
from msmodels.stacking.shifting import shifts
from msmodels.stacking.tiling import tiled_image
from msmodels.stacking.training.masks import masked_images
from msmodels.stacking.training.pipeline import train


class ByRegion:
    """It offers nothing but indexing, and notes the largest share of its pixels that was read at once."""

    def __init__(self, array):
        self._array, self.largest_share = array, 0
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype

    def __getitem__(self, index):
        part = self._array[index].copy()
        self.largest_share = max(self.largest_share, part.size / math.prod(self.shape))
        return part


def test_training_and_prediction_read_an_image_only_by_region(monkeypatch):
    monkeypatch.setattr(tiled_image, "TILE_PIXELS", 2**17)
    monkeypatch.setattr(shifts, "TILE_PIXELS", 2**17)
    monkeypatch.setattr(normalization, "thinned", partial(normalization.thinned, count=2**16))
    mask = (np.indices((96, 6000)).sum(axis=0) // 40 % 2).astype(np.int8)
    pixels = np.random.default_rng(0).normal(90 + 60 * mask, 20).clip(0, 255).astype(np.uint8)[..., None]
    images, lazy = masked_images([pixels], [mask]), ByRegion(pixels)
    images = replace(images, manifest=images.manifest.assign(pixels=[lazy]))
    segmenter = MSSLSegmenter(n_stages=2, n_estimators=4, network_steps=2, samples_per_image=2000)

    train(segmenter, images, Runner())

    for shift in (0, 0.5):
        labels = segmenter.segment_conformed(Picture(lazy), shift).labels
        assert np.array_equal(labels, segmenter.segment(pixels, shift=shift).labels)
    assert np.mean(labels == mask) > 0.9
    assert lazy.largest_share < 0.3
