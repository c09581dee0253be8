"""The classical image classifiers that ours is held against. Their features are computed on every core."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from joblib import Parallel, delayed
from skimage.feature import hog, local_binary_pattern
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.classification_data import Labelled


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.shape[2] == 3 else image[..., 0].copy()


def pattern_histograms(image: np.ndarray) -> np.ndarray:
    """Uniform local binary patterns at radii 1, 2 and 3, and 16 bins of each colour."""
    grey = _grey(image)
    codes = [(local_binary_pattern(grey, 8 * r, r, "uniform").astype(int), 8 * r + 2) for r in (1, 2, 3)]
    codes += [(image[..., channel % image.shape[2]] // 16, 16) for channel in range(3)]
    return np.sqrt(np.concatenate([np.bincount(code.ravel(), minlength=n) for code, n in codes]) / grey.size)


def gradient_histograms(image: np.ndarray) -> np.ndarray:
    """HOG in cells of 4 pixels for digits, and of 8 for other images brought to 64 × 64."""
    grey = _grey(image)
    if grey.shape == (28, 28):
        return hog(grey, 9, (4, 4), (2, 2))
    return hog(cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA), 9, (8, 8), (2, 2))


@dataclass(frozen=True)
class Peer:
    name: str
    describe: Callable[[np.ndarray], np.ndarray]
    learner: Any

    def features(self, part: Labelled) -> np.ndarray:
        return np.array(Parallel(-1)(delayed(self.describe)(image) for image in part.images))

    def accuracy(self, train: Labelled, test: Labelled, known: dict[int, np.ndarray]) -> float:
        """``known`` keeps each image's features by its identity, for the next split."""
        tables = []
        for part in (train, test):
            new = part[[id(image) not in known for image in part.images]]
            known.update(zip(map(id, new.images), self.features(new), strict=True))
            tables.append(np.array([known[id(image)] for image in part.images]))
        return float(clone(self.learner).fit(tables[0], train.labels).score(tables[1], test.labels))


LBP = Peer(
    "LBP and colour, linear SVM", pattern_histograms, make_pipeline(StandardScaler(), SVC(kernel="linear"))
)
HOG = Peer("HOG, RBF SVM", gradient_histograms, SVC(C=10))
