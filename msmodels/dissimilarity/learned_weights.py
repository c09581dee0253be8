"""Non-negative weights that make held-out images most likely, drawn towards the descriptors' priors."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from msmodels.dissimilarity.features import Sources
from msmodels.dissimilarity.learners.ridge import PENALTY, WIDTH, GroupInverses, one_hot, ridge_inverse
from msmodels.dissimilarity.space import testable
from msmodels.imaging.groups import linked_groups

Trial = tuple[np.ndarray, np.ndarray]
"""The groups to hold out in turn, and how much each image counts."""

CLUSTERS_PER_CLASS = 3
EVIDENCE = 100
"""The most independent groups that the training images count as, against the prior."""

_STEPS = 12
_MERIT_POWER, _DOUBT = 3, 0.02
_NEGLIGIBLE = 0.04  # A descriptor with less than this part of the weightiest one's share is dropped.
_TEMPERATURE = 8.0
# Prior standard deviations of the logarithms of the temperature, a descriptor's weight and one scale's.
_TEMPERATURE_SPREAD, _FAMILY_SPREAD, _SCALE_SPREAD = 0.3, 1.0, 0.5


def lookalike_groups(matrix: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """``groups``, or if nearly every image is alone in its own, each class cut into clusters of lookalikes.

    Images of one slide or one sitting vouch for each other when held out singly, and then its stain or its
    light seems the best evidence. Held out together, they favour what carries over to the rest of the class.
    """
    if len(np.unique(groups)) < 0.9 * len(groups):
        return groups
    clusters = np.arange(len(labels))
    for label in np.flatnonzero(np.bincount(labels) > CLUSTERS_PER_CLASS):
        members = np.flatnonzero(labels == label)
        within = matrix[np.ix_(members, members)]
        tree = linkage(np.sqrt(squareform(within + within.T, checks=False)), "ward")
        clusters[members] = members[fcluster(tree, CLUSTERS_PER_CLASS, "maxclust")]
    return linked_groups(groups, clusters)


def learned_weights(
    stack: np.ndarray,
    labels: np.ndarray,
    groupings: Sequence[np.ndarray],
    sources: Sources,
    alpha: np.ndarray,
) -> np.ndarray:
    """What to multiply each matrix of a square stack by, so that their sum has a mean of 1.

    With each matrix divided by its mean, the weights are softmax(log prior + M z). L-BFGS finds the z that
    minimises |z|² / 2 plus the cross-entropy of kernel ridge's leave-one-group-out scores, summed over
    the ``groupings``.
    """
    matrices = np.ascontiguousarray(np.moveaxis(stack, -1, 0), np.float32).reshape(stack.shape[-1], -1)
    means = matrices.mean(axis=1, dtype=float)
    if not means.any():
        return np.ones(len(means))
    log_prior = np.where(means > 0, np.log(sources.prior * _merits(alpha, sources.families)), -np.inf)
    means[means == 0] = 1
    mixing = np.hstack([_FAMILY_SPREAD * one_hot(sources.families), _SCALE_SPREAD * np.eye(len(means))])
    targets = one_hot(labels)
    trials = [(groups, _image_weights(labels, groups)) for groups in groupings]

    def objective(z: np.ndarray) -> tuple[float, np.ndarray]:
        shares = special.softmax(log_prior + mixing @ z[1:])
        combined = ((shares / means / WIDTH).astype(np.float32) @ matrices).reshape(stack.shape[:2])
        temperature = _TEMPERATURE * np.exp(_TEMPERATURE_SPREAD * z[0])
        loss, by_matrix, by_temperature = held_out_loss(combined, targets, trials, temperature)
        by_share = matrices @ by_matrix.ravel() / means / WIDTH
        by_logit = shares * (by_share - shares @ by_share)
        return loss + z @ z / 2, np.r_[_TEMPERATURE_SPREAD * by_temperature, mixing.T @ by_logit] + z

    limits = {"maxfun": _STEPS, "maxiter": _STEPS, "ftol": 1e-3}
    z = optimize.minimize(
        objective, np.zeros(1 + mixing.shape[1]), jac=True, method="L-BFGS-B", options=limits
    ).x
    shares = special.softmax(log_prior + mixing @ z[1:])
    family_shares = np.bincount(sources.families, shares)
    shares *= (family_shares >= _NEGLIGIBLE * family_shares.max())[sources.families]
    return shares / shares.sum() / means


def held_out_loss(
    matrix: np.ndarray, targets: np.ndarray, trials: Sequence[Trial], temperature: float
) -> tuple[float, np.ndarray, float]:
    """The cross-entropy summed over ``trials``, and its gradients by the matrix and by log temperature.

    With K = exp(−matrix), A = (K + λI)⁻¹ and B from `GroupInverses`, the scores are Y − R for R = B A Y.
    If G is the gradient by the scores and H = B G, that by K is A (H (A Y)ᵀ − blocks(H Rᵀ) A).
    """
    kernel = np.exp((matrix + matrix.T) / -2)
    inverse = ridge_inverse(kernel, PENALTY)
    coefficients = inverse @ targets
    loss, by_temperature, pulls, within = 0.0, 0.0, np.zeros_like(coefficients), np.zeros_like(inverse)
    for groups, counted in trials:
        blocks = GroupInverses(inverse, groups)
        residuals = blocks @ coefficients
        logits = float(temperature) * (targets - residuals)
        log_probabilities = special.log_softmax(logits, axis=1)
        by_logits = counted[:, None] * (np.exp(log_probabilities) - targets)
        pull = blocks @ (temperature * by_logits).astype(matrix.dtype)
        loss -= counted @ np.vecdot(log_probabilities, targets)
        by_temperature += (by_logits * logits).sum()
        pulls += pull
        for rows in blocks.members:
            within[rows] += pull[rows] @ residuals[rows].mT @ inverse[rows]
    return loss, inverse @ (within - pulls @ coefficients.T) * kernel, by_temperature


def _merits(alpha: np.ndarray, families: np.ndarray) -> np.ndarray:
    """For each source, how its descriptor's best scale alone compares with the best of all.

    Cross-entropy hardly objects to a little noise, so a useless descriptor must start with little weight.
    """
    best = np.array([alpha[families == family].max() for family in families]) + _DOUBT
    return (best / best.max()) ** _MERIT_POWER


def _image_weights(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Every class that can be tested counts the same, and all images together as many as their groups."""
    tested = testable(labels, groups)
    weights = tested / np.bincount(labels)[labels]
    return weights * min(len(np.unique(groups[tested])), EVIDENCE) / max(weights.sum(), 1)
