"""Holding out parts of an image, for when there is no other image to score on."""

import numpy as np

from msmodels.evaluation.splits import holdout
from msmodels.scale_space.boxes import grow, tiles
from msmodels.stacking.examples import class_sizes

BUFFER = 16
"""Pixels between the labels that are scored and the labels that are learned, if the blocks are large enough."""

_BLOCKS = 16


def split_blocks(mask: np.ndarray, n_classes: int, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A mask of class numbers as two, for training and for scoring, with −1 where the other has the say.

    About ``share`` of the labelled blocks are scored. Each block counts for its rarest class, so that every
    class is on both sides if it can be. A volume's blocks run through all its planes.
    """
    frame = (1, *mask.shape[-2:])
    blocks = tiles(frame, -(-frame[1] * frame[2] // _BLOCKS))
    counts = np.array([class_sizes([mask[..., *block[1:]]], n_classes) for block in blocks])
    labelled = np.flatnonzero(counts.any(axis=1))
    rarest = np.where(counts[labelled] > 0, counts.sum(axis=0), np.inf).argmin(axis=1)
    buffer = min(BUFFER, min(frame[1:]) // 32)
    train, test = np.array(mask), np.full_like(mask, -1)
    for number in labelled[holdout(len(labelled), share, rarest, seed=seed)]:
        block, buffered = blocks[number][1:], grow(blocks[number], (0, buffer, buffer), frame)[1:]
        left = class_sizes([train], n_classes) - class_sizes([train[..., *buffered]], n_classes)
        if left[counts.any(axis=0)].all():
            train[..., *buffered], test[..., *block] = -1, mask[..., *block]
    return train, test
