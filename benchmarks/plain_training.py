"""Training from files with the library alone: ``python -m benchmarks.plain_training MODEL DATA [MASKS]``."""

import sys
from pathlib import Path

import msmodels
from msmodels.reading.datasets import read_dataset
from msmodels.reading.labels import list_labelled
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import LabelReading, MaskReading


def train(model: Path, data: Path, masks: Path | None = None) -> None:
    if masks is None:
        samples = read_dataset(list_labelled(data, LabelReading()), LabelReading()).samples
        estimator, answers = msmodels.DissimilarityClassifier(), [sample.label for sample in samples]
    else:
        samples = read_dataset(list_masked(data, masks, MaskReading()), MaskReading()).samples
        estimator, answers = msmodels.MSSLSegmenter(), [sample.mask for sample in samples]
    estimator.fit([sample.pixels for sample in samples], answers).save(model)


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:]))
