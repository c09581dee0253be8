"""Whether direction is evidence: which sources ``orientation="auto"`` keeps."""

from collections.abc import Sequence

import numpy as np

from msmodels.descriptors.descriptor import Descriptor
from msmodels.dissimilarity.features import Sources
from msmodels.dissimilarity.learned_weights import prior_shares
from msmodels.dissimilarity.learners.ridge import KernelRidge
from msmodels.dissimilarity.rules import Combination
from msmodels.dissimilarity.space import Space, testable

# Direction must add the small gain in accuracy by so many standard errors, or else the large gain.
_SMALL_GAIN, _STANDARD_ERRORS, _LARGE_GAIN = 0.02, 2.0, 0.15
_FRAMED = 0.8  # Images show framed objects if a layout alone reaches this share of the best α.


def sources_to_use(
    descriptors: Sequence[Descriptor],
    stack: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    alpha: np.ndarray,
) -> np.ndarray:
    """Which sources to weigh: the directed ones only if they help, or if no image can be held out to tell.

    Textures lie at any angle more often than not, so their direction has to help clearly. For the layout of
    framed objects, such as characters, any gain is enough. Each set of sources is tried with its prior
    weights, since learning would favour the one with more to choose from. A backbone has no say.
    """
    sources, tested = Sources.of(descriptors), testable(labels, groups)
    directed = np.array([bool(one.directed) for one in descriptors])[sources.families]
    layout = directed & ~np.array([one.shiftable for one in descriptors])[sources.families]
    means, every = stack.mean(axis=(0, 1), dtype=float), np.ones_like(directed)
    pretrained = np.array([one.pretrained for one in descriptors])[sources.families]
    if not (directed.any() and means[~directed & ~pretrained].any() and tested.any()):
        return every

    def right(used: np.ndarray) -> np.ndarray:
        used = used & ~pretrained
        combination = Combination("learned", prior_shares(sources, alpha * used) * used, means + (means == 0))
        scores = KernelRidge().held_out_scores(Space.square(combination(stack), labels, groups))
        return (scores.argmax(axis=1) == labels)[tested].astype(float)

    without = right(~directed)
    gains = right(every) - without
    beyond_chance = gains.sum() > _STANDARD_ERRORS * np.linalg.norm(np.bincount(groups[tested], gains))
    if gains.mean() > (_SMALL_GAIN if beyond_chance else _LARGE_GAIN):
        return every
    if alpha[layout].max(initial=0) > alpha[~directed].max():
        return ~directed | layout
    framed = alpha[layout].max(initial=0) > _FRAMED * alpha.max()
    return ~directed | layout if framed and right(~directed | layout).sum() > without.sum() else ~directed
