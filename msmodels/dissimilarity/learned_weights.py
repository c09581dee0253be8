"""Non-negative weights that maximise the held-out likelihood, regularised towards the descriptors' priors."""

from collections.abc import Sequence

import numpy as np
import scipy
from scipy import special

from msmodels.dissimilarity.features import Sources
from msmodels.dissimilarity.learners.ridge import PENALTY, WIDTH, GroupInverses, one_hot, ridge_inverse
from msmodels.dissimilarity.space import testable
from msmodels.imaging.groups import linked_groups

Grouping = tuple[np.ndarray, np.ndarray]
"""Each image's group, by which it is held out, and its weight in the loss."""

CLUSTERS_PER_CLASS = 3
EVIDENCE = 100
"""The largest total weight of the training images in the loss, so that the prior always matters."""

BACKBONE_SHARES = (0.0, 0.1, 0.25, 0.5, 0.75, 0.9)

_UNEVEN_COST = 1.0  # The loss that any share but a half must save.
_STEPS = 12
_ACCURACY_POWER, _ALPHA_OFFSET = 2, 0.02
_NEGLIGIBLE = 0.04  # A descriptor with less than this fraction of the largest descriptor weight is dropped.
_TEMPERATURE = 8.0
# Prior standard deviations of the logarithms of the temperature, a descriptor's weight and one scale's.
_TEMPERATURE_SPREAD, _FAMILY_SPREAD, _SCALE_SPREAD = 0.3, 0.6, 0.25


def similarity_groups(matrix: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """``groups``, or if nearly every image is its own group, clusters of similar images within each class.

    If images of one slide or session are held out singly, the others give their class away, and stain or
    lighting looks like the best feature. Holding them out together favours features that generalise.
    """
    if len(np.unique(groups)) < 0.9 * len(groups):
        return groups
    clusters = np.arange(len(labels))
    for label in np.flatnonzero(np.bincount(labels) > CLUSTERS_PER_CLASS):
        members = np.flatnonzero(labels == label)
        within = matrix[np.ix_(members, members)]
        pairs = scipy.spatial.distance.squareform(within + within.T, checks=False)
        tree = scipy.cluster.hierarchy.linkage(np.sqrt(pairs), "ward")
        clusters[members] = members[scipy.cluster.hierarchy.fcluster(tree, CLUSTERS_PER_CLASS, "maxclust")]
    return linked_groups(groups, clusters)


def learned_weights(
    stack: np.ndarray,
    labels: np.ndarray,
    groupings: Sequence[np.ndarray],
    sources: Sources,
    alpha: np.ndarray,
    used: np.ndarray | bool = True,
) -> np.ndarray:
    """What to multiply each matrix of a square stack by, so that their sum has a mean of 1.

    With each matrix divided by its mean, the weights are softmax(log prior + M z). L-BFGS finds the z that
    minimises |z|² / 2 plus the cross-entropy of kernel ridge's leave-one-group-out scores, summed over
    the ``groupings``. Matrices that are not ``used`` get no weight.
    """
    matrices = np.ascontiguousarray(np.moveaxis(stack, -1, 0), np.float32).reshape(stack.shape[-1], -1)
    means = matrices.mean(axis=1, dtype=float)
    if not (means * used).any():
        return np.ones(len(means)) * used
    log_prior = np.where(means * used > 0, np.log(prior_shares(sources, alpha * used)), -np.inf)
    means[means == 0] = 1
    # The scales of a lone descriptor are all there is to choose from, so they may move further.
    scale_spread = _SCALE_SPREAD * (1 if sources.families.any() else 2)
    mixing = np.hstack([_FAMILY_SPREAD * one_hot(sources.families), scale_spread * np.eye(len(means))])
    targets = one_hot(labels)
    weighted_groupings = [(groups, _image_weights(labels, groups)) for groups in groupings]

    def objective(z: np.ndarray) -> tuple[float, np.ndarray]:
        shares = special.softmax(log_prior + mixing @ z[1:])
        combined = ((shares / means / WIDTH).astype(np.float32) @ matrices).reshape(stack.shape[:2])
        temperature = _TEMPERATURE * np.exp(_TEMPERATURE_SPREAD * z[0])
        loss, by_matrix, by_temperature = held_out_loss(combined, targets, weighted_groupings, temperature)
        by_share = matrices @ by_matrix.ravel() / means / WIDTH
        by_logit = shares * (by_share - shares @ by_share)
        return loss + z @ z / 2, np.r_[_TEMPERATURE_SPREAD * by_temperature, mixing.T @ by_logit] + z

    limits = {"maxfun": _STEPS, "maxiter": _STEPS, "ftol": 1e-3}
    z = scipy.optimize.minimize(
        objective, np.zeros(1 + mixing.shape[1]), jac=True, method="L-BFGS-B", options=limits
    ).x
    shares = special.softmax(log_prior + mixing @ z[1:])
    family_shares = np.bincount(sources.families, shares)
    shares *= (family_shares >= _NEGLIGIBLE * family_shares.max())[sources.families]
    return shares / shares.sum() / means


def backbone_share(own: np.ndarray, backbone: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> float:
    """How much the backbone's square matrix counts beside our ``own``. Both have a mean of 1.

    It is the share that makes held-out images most likely. Few images tell similar shares apart poorly, so a
    half is preferred.
    """
    clusters = similarity_groups(own + backbone, labels, groups)
    groupings = [(together, _image_weights(labels, together)) for together in (groups, clusters)]
    losses = [
        held_out_loss((own + share * (backbone - own)) / WIDTH, one_hot(labels), groupings, _TEMPERATURE)[0]
        + _UNEVEN_COST * (share != 0.5)
        for share in BACKBONE_SHARES
    ]
    return BACKBONE_SHARES[np.argmin(losses)]


def held_out_loss(
    matrix: np.ndarray, targets: np.ndarray, weighted_groupings: Sequence[Grouping], temperature: float
) -> tuple[float, np.ndarray, float]:
    """The cross-entropy summed over the groupings, and its gradients by the matrix and by log temperature.

    With K = exp(−matrix), A = (K + λI)⁻¹ and B from `GroupInverses`, the scores are Y − R for R = B A Y.
    If G is the gradient by the scores and H = B G, that by K is A (H (A Y)ᵀ − blocks(H Rᵀ) A).
    """
    kernel = np.exp((matrix + matrix.T) / -2)
    inverse = ridge_inverse(kernel, PENALTY)
    coefficients = inverse @ targets
    loss, by_temperature, total_h, within = 0.0, 0.0, np.zeros_like(coefficients), np.zeros_like(inverse)
    for groups, image_weights in weighted_groupings:
        blocks = GroupInverses(inverse, groups)
        residuals = blocks @ coefficients
        logits = float(temperature) * (targets - residuals)
        log_probabilities = special.log_softmax(logits, axis=1)
        by_logits = image_weights[:, None] * (np.exp(log_probabilities) - targets)
        h = blocks @ (temperature * by_logits).astype(matrix.dtype)
        loss -= image_weights @ np.vecdot(log_probabilities, targets)
        by_temperature += (by_logits * logits).sum()
        total_h += h
        for rows in blocks.members:
            within[rows] += h[rows] @ residuals[rows].mT @ inverse[rows]
    return loss, inverse @ (within - total_h @ coefficients.T) * kernel, by_temperature


def prior_shares(sources: Sources, alpha: np.ndarray) -> np.ndarray:
    """Each source's prior, times a factor from its descriptor's best α relative to the best α of all.

    Cross-entropy barely penalises a little noise, so a useless descriptor must start with little weight.
    """
    families = sources.families
    best = np.array([alpha[families == family].max() for family in families]) + _ALPHA_OFFSET
    return sources.prior * (best / best.max()) ** _ACCURACY_POWER


def _image_weights(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Weights that are equal in total for each testable class, and sum to the number of groups."""
    tested = testable(labels, groups)
    weights = tested / np.bincount(labels)[labels]
    return weights * min(len(np.unique(groups[tested])), EVIDENCE) / max(weights.sum(), 1)
