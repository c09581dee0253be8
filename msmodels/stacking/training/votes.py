"""The network's share in the final likelihoods."""

import numpy as np

from msmodels.stacking.training.sampling import Samples

STACKED_VOTE = 0.3
UNTESTED_VOTE = 0.5


def best_vote(trees: np.ndarray, network: np.ndarray, samples: Samples, positive: int | None) -> float:
    return 0.5
