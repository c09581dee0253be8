"""How a cascade's final likelihoods are made from its last stage's."""

from dataclasses import dataclass

import numpy as np

from msmodels.model_file.records import record
from msmodels.stacking.context.maps import CERTAIN
from msmodels.stacking.unet.scores import probabilities


@record("segmenter.blend")
@dataclass(frozen=True)
class Blend:
    """If ``averaged``, the last two stages count equally.

    With a ``vote``, an image's last features are those of a network, which has that share beside the stages.
    """

    averaged: bool = False
    vote: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.vote <= 1:
            raise ValueError("a network's vote is out of range")

    def __call__(
        self, likelihoods: np.ndarray, earlier: np.ndarray | None, network: np.ndarray
    ) -> np.ndarray:
        """(classes, pixels), from the last stage's, the ``earlier`` maps and the network's planes there."""
        if self.averaged and earlier is not None:
            likelihoods = (likelihoods + earlier.reshape(likelihoods.shape) / np.float32(CERTAIN)) / 2
        if self.vote:
            likelihoods = likelihoods + np.float32(self.vote) * (probabilities(network) - likelihoods)
        return likelihoods
