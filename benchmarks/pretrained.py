"""Both models with a backbone, beside their defaults and the same network under a linear classifier."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks import classification_data, segmentation_data
from benchmarks.harness import Rows, Timing, duration, ratio, table, timed

BACKBONE = "facebook/dinov2-small"

_PATCH, _SIDE, _LEAST_LONG_SIDE = 14, 224, 308
_BATCH = 8
_TIMED_IMAGES = 64


@table("pretrained-classifier")
def classifier(data: Path) -> Rows:
    """Classifying with DINOv2-small

    Accuracy on the given splits, and for Brodatz the mean of 5 splits with 3 + 6 tiles a class. The peer
    is standardised logistic regression on the class token and the mean patch token at 224 px, in float32, in
    batches of 8 on all cores. Times are for predicting an image, over 64 that no cache has seen.
    """
    from msmodels import DissimilarityClassifier

    for name in ("brodatz", "colon", "steel", "eurosat"):
        methods = {
            "peer": LinearClassifier(),
            "default": DissimilarityClassifier(),
            "backbone": DissimilarityClassifier(backbone=BACKBONE),
        }
        scores: dict[str, list[float]] = {method: [] for method in methods}
        for train, test in classification_data.splits(data, name):
            for method, model in methods.items():
                model.fit(train.images, train.labels)
                scores[method].append(np.mean(model.predict(test.images) == test.labels))
        mirrored = [image[:, ::-1].copy() for image in test.images[:_TIMED_IMAGES]]
        timings = {method: timed(partial(model.predict, mirrored)) for method, model in methods.items()}
        yield _row(name, {method: np.mean(own) for method, own in scores.items()}, timings, len(mirrored))


def _row(name: str, scores: dict[str, Any], timings: dict[str, Timing], count: int) -> dict[str, Any]:
    titles = {"peer": "DINOv2 + linear", "default": "Our default", "backbone": "With the backbone"}
    return (
        {"Data": name}
        | {title: float(scores[method]) for method, title in titles.items()}
        | {f"{title}: time": duration(timings[method].seconds / count) for method, title in titles.items()}
        | {
            "Speed with the backbone, against the peer": ratio(
                timings["peer"].seconds, timings["backbone"].seconds
            )
        }
    )


class LinearClassifier:
    """It remembers each image's vector, so that later splits cost nothing."""

    def __init__(self) -> None:
        self.vectors: dict[int, np.ndarray] = {}

    def fit(self, images: Sequence[np.ndarray], labels: np.ndarray) -> "LinearClassifier":
        self.linear = _linear().fit(self._embedded(images), labels)
        return self

    def predict(self, images: Sequence[np.ndarray]) -> np.ndarray:
        return self.linear.predict(self._embedded(images))

    def _embedded(self, images: Sequence[np.ndarray]) -> np.ndarray:
        new = [image for image in images if id(image) not in self.vectors]
        for image, tokens in zip(new, _tokens(new, (_SIDE, _SIDE)), strict=True):
            self.vectors[id(image)] = np.r_[tokens[0], tokens[1:].mean(axis=0)]
        return np.array([self.vectors[id(image)] for image in images])


class LinearSegmenter:
    """For images of one size."""

    def fit(self, images: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> "LinearSegmenter":
        random, vectors, labels = np.random.default_rng(0), [], []
        for grid, mask in zip(self._grids(images), masks, strict=True):
            drawn = random.permutation(np.flatnonzero(mask >= 0))[
                : segmentation_data.TRAINING_PIXELS // len(images)
            ]
            parts = (cv2.resize(part, mask.shape[::-1]) for part in np.split(grid, 6, axis=-1))
            vectors.append(np.hstack([part.reshape(mask.size, -1)[drawn] for part in parts]))
            labels.append(mask.flat[drawn])
        self.linear = _linear().fit(np.concatenate(vectors), np.concatenate(labels))
        return self

    def predict(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        masks = []
        for image, grid in zip(images, self._grids(images), strict=True):
            scores = self.linear.decision_function(grid.reshape(-1, grid.shape[-1]))
            scores = cv2.resize(scores.reshape(*grid.shape[:2], -1), image.shape[1::-1])
            masks.append(
                self.linear.classes_[scores.argmax(axis=-1) if scores.ndim == 3 else 1 * (scores > 0)]
            )
        return masks

    def _grids(self, images: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        shape = images[0].shape[:2]
        rows, columns = (round(side * max(1, _LEAST_LONG_SIDE / max(shape)) / _PATCH) for side in shape)
        return (
            each[1:].reshape(rows, columns, -1) for each in _tokens(images, (rows * _PATCH, columns * _PATCH))
        )


def _linear() -> Any:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))


@cache
def _network() -> Any:
    from transformers import AutoModel

    from msmodels.pretrained.backbone import Backbone

    return AutoModel.from_pretrained(Backbone.open(BACKBONE).folder()).eval()


def _tokens(images: Sequence[np.ndarray], size: tuple[int, int]) -> Iterator[np.ndarray]:
    """The last layer's tokens for each 8-bit image, the class token first."""
    import torch

    mean, deviation = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    for start in range(0, len(images), _BATCH):
        batch = [
            cv2.resize(image, size[::-1], interpolation=cv2.INTER_CUBIC) for image in images[start:][:_BATCH]
        ]
        pixels = (np.reshape(batch, (len(batch), *size, -1)) / np.float32(255) - mean) / deviation
        with torch.inference_mode():
            tokens = _network()(torch.from_numpy(pixels).permute(0, 3, 1, 2)).last_hidden_state
        yield from tokens.numpy()
