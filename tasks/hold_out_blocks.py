"""The stage that sets parts of the images aside for scoring, when no whole image can be spared."""

import numpy as np

from msmodels.data_contracts.images import MASKED_IMAGES
from msmodels.reading.pixels import digest
from msmodels.stacking.blocks import split_blocks
from msmodels.stacking.examples import class_sizes
from msmodels.tasks.hold_out import Split
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.stacks import put_arrays
from msmodels.tasks.stage import stage


@stage("hold out")
def hold_out_blocks(images: ImageSet, share: float, seed: int) -> Split:
    """Both sides have the same images, with different parts of their masks."""
    n_classes = len(images.table["class_pixels"].iat[0])
    sides = []
    for masks in zip(*(split_blocks(mask, n_classes, share, seed) for mask in images.masks), strict=True):
        sizes = np.array([class_sizes([mask], n_classes) for mask in masks])
        if not sizes.any():
            return Split(images, None)
        table = images.table.assign(
            mask=put_arrays(masks),
            mask_digest=list(map(digest, masks)),
            class_pixels=sizes.tolist(),
            labelled_pixels=sizes.sum(axis=1),
        )
        sides.append(images.remade(MASKED_IMAGES.check(table), "mask"))
    return Split(sides[0], sides[1], within_image=True)
