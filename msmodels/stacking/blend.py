"""How a cascade's final likelihoods are made from its last stage's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from msmodels.model_file.records import record
from msmodels.stacking.context.maps import CERTAIN
from msmodels.stacking.unet.scores import probabilities

SURE = 0.995
"""A pixel that one stage and a network together give this probability is left to them.

A lower one misses faint objects that only the next stage finds.
"""

_LEAST = np.float32(1e-4)  # Neither side can rule a class out alone.


@record("segmenter.blend")
@dataclass(frozen=True)
class Blend:
    """If ``averaged``, the last two stages count equally.

    With a ``vote``, an image's last features are those of a network, which has that share beside the stages.
    The last stage is then skipped wherever the one before it, with that vote, is more than ``sure``.
    """

    averaged: bool = False
    vote: float = 0.0
    sure: float = 1.0

    def __post_init__(self) -> None:
        if not (0 <= self.vote <= 1 and 0.5 <= self.sure <= 1):
            raise ValueError("a network's vote is out of range")

    def __call__(
        self, last: Callable[[np.ndarray | None], np.ndarray], earlier: np.ndarray | None, network: np.ndarray
    ) -> np.ndarray:
        """Likelihoods (classes, pixels), from the ``earlier`` maps and the network's planes at those pixels.

        ``last`` gives the last stage's likelihoods at some of the pixels, or at all for ``None``.
        """
        votes = probabilities(network) if self.vote else None
        if earlier is None or not (self.averaged or self.sure < 1):
            return self._voted(last(None), votes)
        before = earlier.reshape(len(earlier), -1) / np.float32(CERTAIN)
        likelihoods = self._voted(before, votes)
        unsure = np.flatnonzero(likelihoods.max(axis=0) <= self.sure)
        if len(unsure):
            found = (last(unsure) + before.take(unsure, axis=1)) / 2 if self.averaged else last(unsure)
            likelihoods[:, unsure] = self._voted(found, None if votes is None else votes.take(unsure, axis=1))
        return likelihoods

    def _voted(self, likelihoods: np.ndarray, votes: np.ndarray | None) -> np.ndarray:
        return likelihoods if votes is None else pooled(likelihoods, votes, self.vote)


def pooled(trees: np.ndarray, network: np.ndarray, vote: float) -> np.ndarray:
    """The weighted geometric mean of two probabilities (classes, pixels), in which the surer one counts more.

    An arithmetic mean would leave every disagreement between two sure sides to the larger weight.
    """
    logarithms = np.log(trees + _LEAST)
    logarithms += np.float32(vote) * (np.log(network + _LEAST) - logarithms)
    means = np.exp(logarithms, out=logarithms)
    return means / means.sum(axis=0)
