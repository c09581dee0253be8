"""How a cascade's final likelihoods are made from its last stage's."""

from dataclasses import dataclass

import numpy as np

from msmodels.model_file.records import record
from msmodels.stacking.context.maps import CERTAIN
from msmodels.stacking.unet.scores import probabilities

_LEAST = np.float32(1e-4)  # Neither side can rule a class out alone.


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
            likelihoods = pooled(likelihoods, probabilities(network), self.vote)
        return likelihoods


def pooled(trees: np.ndarray, network: np.ndarray, vote: float) -> np.ndarray:
    """The weighted geometric mean of two probabilities (classes, pixels), in which the surer one counts more.

    An arithmetic mean would leave every disagreement between two sure sides to the larger weight.
    """
    logarithms = np.log(trees + _LEAST)
    logarithms += np.float32(vote) * (np.log(network + _LEAST) - logarithms)
    means = np.exp(logarithms, out=logarithms)
    return means / means.sum(axis=0)
