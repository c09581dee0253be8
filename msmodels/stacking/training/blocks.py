"""Holding out parts of an image, for when there is no other image to score on."""

import numpy as np

from msmodels.evaluation.splits import holdout
from msmodels.scale_space.boxes import Box, grow, tiles
from msmodels.stacking.training.masks import class_sizes

BUFFER = 16
"""Pixels between the labels that are scored and those that are learned, if the blocks are large enough."""

_BLOCKS = 16


def blocks_of(mask: np.ndarray) -> list[Box]:
    """About 16 boxes that cover one plane."""
    rows, columns = mask.shape[-2:]
    return tiles((1, rows, columns), -(-rows * columns // _BLOCKS))


def split_blocks(mask: np.ndarray, n_classes: int, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A mask of class numbers as two, for training and for scoring, with −1 where the other holds the labels.

    About ``share`` of the labelled blocks are scored. Each block counts for its rarest class, so that every
    class is on both sides if it can be. A volume's blocks run through all its planes.
    """
    frame = (1, *mask.shape[-2:])
    blocks = blocks_of(mask)
    counts = np.array([class_sizes([mask[..., rows, columns]], n_classes) for _, rows, columns in blocks])
    labelled = np.flatnonzero(counts.any(axis=1))
    rarest = np.where(counts[labelled] > 0, counts.sum(axis=0), np.inf).argmin(axis=1)
    buffer = min(BUFFER, min(frame[1:]) // 32)
    train, test = np.array(mask), np.full_like(mask, -1)
    for number in labelled[holdout(len(labelled), share, rarest, seed=seed)]:
        _, rows, columns = blocks[number]
        _, down, across = grow(blocks[number], (0, buffer, buffer), frame)
        left = class_sizes([train], n_classes) - class_sizes([train[..., down, across]], n_classes)
        if left[counts.any(axis=0)].all():
            train[..., down, across], test[..., rows, columns] = -1, mask[..., rows, columns]
    return train, test
