"""What a classifier says of some images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from msmodels.model_file.records import record


@record("assessment")
@dataclass(frozen=True)
class Assessment:
    """All that a classifier says of each image.

    Attributes
    ----------
    labels : array of shape (images,)
        The predicted classes.
    probabilities : array of shape (images, classes)
        Its columns are in the order of ``classes``.
    novelty : array of shape (images,)
        How unlike the training images each is. About 6% of ordinary images exceed 1 and are `novel`.
    shifts : array of shape (images,)
        The offset between its scales and the training images'. At +1 it looks √2 times larger than they do.
    classes : array of shape (classes,)
        The classifier's classes.
    novelty_conclusive : array of shape (images,)
        False where the training images cannot support the verdict: they are too few, or the image is not
        flagged but most images of a new class would not be either.
    """

    labels: np.ndarray
    probabilities: np.ndarray
    novelty: np.ndarray
    shifts: np.ndarray
    classes: np.ndarray
    novelty_conclusive: np.ndarray

    @property
    def novel(self) -> np.ndarray:
        """Whether each image is flagged as unlike the training images."""
        return self.novelty > 1

    def followed_by(self, others: Sequence["Assessment"]) -> "Assessment":
        """One assessment of these images and of the ``others``' images."""
        columns = {
            name: np.concatenate([own, *(getattr(other, name) for other in others)])
            for name, own in vars(self).items()
            if name != "classes"
        }
        return replace(self, **columns)

    def columns(self) -> dict[str, np.ndarray]:
        """The columns of ``predictions.csv``, by name."""
        by_class = zip(self.classes, self.probabilities.T, strict=True)
        return {
            "label": self.labels,
            **{f"p({name})": column for name, column in by_class},
            "novel": self.novel,
            "novelty": self.novelty,
            "shift": self.shifts,
            "novelty_conclusive": self.novelty_conclusive,
        }

    def to_frame(self) -> pd.DataFrame:
        """Put the assessment in a table.

        Returns
        -------
        DataFrame
            A row for each image, with the columns of ``predictions.csv``.
        """
        return pd.DataFrame(self.columns())
