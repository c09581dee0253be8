"""The pixel classifiers that our segmenter is held against. Each uses every core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from skimage.feature import multiscale_basic_features
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier

from benchmarks.segmentation_data import TRAINING_PIXELS
from msmodels.imaging.normalization import Normalization
from msmodels.stacking.filter_bank import FilterBank
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.threads import thread_imap

Features = Callable[[np.ndarray], np.ndarray]


def basic_features(image: np.ndarray, texture: bool = True) -> np.ndarray:
    return multiscale_basic_features(image, texture=texture, sigma_min=0.5, sigma_max=16, channel_axis=-1)


def our_features(images: Sequence[np.ndarray], depth_spacing: float | None) -> Features:
    normalization = Normalization.fit(images)

    def features(image: np.ndarray) -> np.ndarray:
        scene = TiledImage(image, normalization, (FilterBank(),), depth_spacing)
        planes = FilterBank()(scene.values(tuple(map(partial(slice, 0), scene.shape))), depth_spacing)
        return np.moveaxis(planes, 0, -1).reshape(*image.shape[:-1], -1)

    return features


@dataclass
class PixelClassifier:
    """With ``stages=2`` it filters its probabilities and learns again, as ilastik's Autocontext does.

    It learns from so many labelled ``pixels``, and classifies every pixel.
    """

    learner: Any
    features: Features = basic_features
    stages: int = 1
    pixels: int = TRAINING_PIXELS

    def fit(self, images: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> "PixelClassifier":
        random, share = np.random.default_rng(0), self.pixels // len(images)
        drawn = [random.permutation(np.flatnonzero(mask >= 0))[:share] for mask in masks]
        labels = np.concatenate([mask.flat[own] for mask, own in zip(masks, drawn, strict=True)])
        self.fitted: list[Any] = []

        def sampled(number: int) -> np.ndarray:
            table = self._table(images[number], self.fitted)
            return table.reshape(-1, table.shape[-1])[drawn[number]]

        for _ in range(self.stages):
            table = np.concatenate(list(thread_imap(sampled, range(len(images)))))
            self.fitted.append(clone(self.learner).fit(table, labels))
            self.fitted[-1].set_params(n_jobs=1 if len(images) > 2 else -1)  # Else an image gets each core.
        return self

    def predict(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        *earlier, last = self.fitted

        def labels(image: np.ndarray) -> np.ndarray:
            return last.classes_[self._maps(last, self._table(image, earlier)).argmax(axis=-1)]

        return list(thread_imap(labels, images))

    def _table(self, image: np.ndarray, earlier: Sequence[Any]) -> np.ndarray:
        table = own = self.features(image)
        for learner in earlier:
            maps = self._maps(learner, table)
            context = basic_features(maps[..., int(maps.shape[-1] == 2) :], texture=maps.shape[-1] == 2)
            table = np.concatenate([own, context], axis=-1)
        return table

    def _maps(self, learner: Any, table: np.ndarray) -> np.ndarray:
        maps = learner.predict_proba(table.reshape(-1, table.shape[-1])).astype(np.float32)
        return maps.reshape(*table.shape[:-1], -1)


def forest(features: Features = basic_features, **how: int) -> PixelClassifier:
    return PixelClassifier(RandomForestClassifier(100, n_jobs=-1, random_state=0), features, **how)


def lightgbm(**how: int) -> PixelClassifier:
    return PixelClassifier(LGBMClassifier(n_jobs=-1, random_state=0, verbose=-1), **how)
