"""The task that sets images aside for scoring, before anything is learned."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from msmodels.data_contracts.images import MASKED_IMAGES, SPLIT
from msmodels.errors import InputError, some
from msmodels.evaluation.splits import holdout
from msmodels.imaging.pixels import digest
from msmodels.model_file.records import record
from msmodels.stacking.training.blocks import split_blocks
from msmodels.stacking.training.masks import class_sizes
from msmodels.tasks.runtime.stacked_arrays import put_arrays
from msmodels.tasks.runtime.task import task
from msmodels.tasks.stored_images import StoredImages

FEW_GROUPS = 6
"""Of up to so many groups the usual holdout has one, which says too little of the others."""


@record("split")
@dataclass(frozen=True)
class Split:
    """``test`` is None if no image can be spared. ``notes`` are sentences for the report."""

    train: StoredImages
    test: StoredImages | None
    within_image: bool = False
    notes: tuple[str, ...] = ()


@task("hold out")
def hold_out(images: StoredImages, share: float, seed: int = 0) -> Split:
    """Set aside about ``share`` of the images, in whole groups, and of each class if images have one."""
    if not share:
        return Split(images, None)
    table = images.table
    return split_off(images, holdout(len(table), share, table.get("label"), table["group"], seed))


def has_few_groups(images: StoredImages) -> bool:
    return images.table["group"].nunique() <= FEW_GROUPS


@task("hold out")
def hold_out_each(images: StoredImages) -> list[Split]:
    """A split for each group, which holds out that group alone. A lone group gives none."""
    table = images.table
    sides = [(table["group"] == group).to_numpy() for group in table["group"].unique()]
    return [split_off(images, held) for held in sides if not held.all()]


@task("hold out")
def keep_apart(train: StoredImages, test: StoredImages) -> Split:
    """Take a given test set, less the images that are copies of training images or share their groups."""
    known, table = train.table, test.table
    tied = table["given_group"].isin(known["given_group"].dropna()) | test.among(train.as_seen())
    seen = table["group"].isin(table["group"][tied]).to_numpy()
    if seen.all():
        raise InputError(
            "Every test image is a training image, a copy of one or in its group, so nothing is held out."
        )
    names = sorted(table["name"][seen])
    note = f"Not scored, since training has the same image, a copy or its group: {some(names)}."
    return checked(Split(train, test.take(~seen), notes=(note,) if names else ()))


def split_off(images: StoredImages, held: np.ndarray) -> Split:
    """Test on the rows that ``held`` marks, if there are any."""
    if not held.any():
        return Split(images, None)
    within_image = bool(images.table["within_image"][held].any())
    return checked(Split(images.take(~held), images.take(held), within_image))


def checked(split: Split) -> Split:
    sides = [part.table.assign(side=side) for side, part in enumerate((split.train, split.test)) if part]
    rows = pd.concat(sides, ignore_index=True)
    reach = [rows.groupby(tie)["side"].transform("nunique") for tie in ("digest", "group", "given_group")]
    SPLIT.check(rows.assign(sides=pd.concat(reach, axis=1).max(axis=1).astype(int)))
    return split


@task("hold out")
def hold_out_blocks(images: StoredImages, share: float, seed: int) -> Split:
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
