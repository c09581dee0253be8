"""The four experiments of Li, Duin and Loog, and the images that each takes."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from msmodels.reading.finding.listing import Entry
from msmodels.reading.labels import list_labelled
from msmodels.reading.settings import LabelReading

TEST_PREFIX = "test/"


def given_split(data: Path, list_folder: Callable[[Path], list[Entry]]) -> list[Entry]:
    """The images in ``train`` and ``test``, named by those folders too. Empty unless both exist."""
    folders = data / "train", data / "test"
    if not all(map(Path.is_dir, folders)):
        return []
    return [replace(each, name=f"{part.name}/{each.name}") for part in folders for each in list_folder(part)]


@dataclass(frozen=True)
class Protocol:
    summary: str
    reading: LabelReading = LabelReading()  # noqa: RUF009 (it is frozen)
    per_class: int | None = None

    def entries(self, data: Path, seed: int) -> list[Entry]:
        """The images. Those of a given split have names that start with "train/" or `TEST_PREFIX`."""
        if split := given_split(data, lambda folder: list_labelled(folder, self.reading)):
            return split
        # The digits come from MNIST's training part.
        source = next(iter(sorted(data.glob("train-images*"))), data) if data.is_dir() else data
        entries = list_labelled(source, self.reading)
        if self.per_class is None:
            return entries
        taken: Counter[str | None] = Counter()
        sample = []
        for position in np.random.default_rng(seed).permutation(len(entries)):
            taken[entries[position].label] += 1
            if taken[entries[position].label] <= self.per_class:
                sample.append(entries[position])
        return sample


PROTOCOLS = {
    "digits": Protocol(
        "Up to 300 digits a class, unsmoothed and at ten scales, Euclidean distance on pixels, PCA + LDA.",
        per_class=300,
    ),
    "textures": Protocol(
        "Nine tiles an image, Leung-Malik histograms at 21 scales from 1 to 32, L1 distance, linear SVM.",
        LabelReading(class_from="file", tile="3x3"),
    ),
    "shapes": Protocol("Contour strings at 11 resolutions, weighted cyclic edit distance, PCA + LDA."),
    "colon": Protocol("Laplacian histograms at 30 scales, Euclidean distance, linear SVM."),
}
