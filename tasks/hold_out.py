"""The stage that sets images aside for scoring, before anything is learned."""

from dataclasses import dataclass

import pandas as pd

from msmodels.data_contracts.images import SPLIT
from msmodels.errors import InputError
from msmodels.evaluation.splits import holdout
from msmodels.model_file.records import record
from msmodels.reading.listing import some
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.stage import stage


@record("split")
@dataclass(frozen=True)
class Split:
    """``test`` is None if no image can be spared. ``notes`` are sentences for the report."""

    train: ImageSet
    test: ImageSet | None
    within_image: bool = False
    notes: tuple[str, ...] = ()


@stage("hold out")
def hold_out(images: ImageSet, share: float, seed: int = 0) -> Split:
    """Set aside about ``share`` of the images, in whole groups, and of each class if images have one."""
    table = images.table
    if not share or not (held := holdout(len(table), share, table.get("label"), table["group"], seed)).any():
        return Split(images, None)
    return checked(Split(images.take(~held), images.take(held), bool(table["within_image"][held].any())))


@stage("hold out")
def keep_apart(train: ImageSet, test: ImageSet) -> Split:
    """Take a given test set, less the images that are copies of training images or share their groups."""
    known, table = train.table, test.table
    tied = table["digest"].isin(known["digest"]) | table["given_group"].isin(known["given_group"].dropna())
    seen = table["group"].isin(table["group"][tied]).to_numpy()
    if seen.all():
        raise InputError("Every test image is a training image or shares its group, so nothing is held out.")
    names = sorted(table["name"][seen])
    notes = [f"Not scored, since training has the same image or group: {some(names)}."] if names else []
    return checked(Split(train, test.take(~seen), notes=tuple(notes)))


def checked(split: Split) -> Split:
    sides = [part.table.assign(side=side) for side, part in enumerate((split.train, split.test)) if part]
    rows = pd.concat(sides, ignore_index=True)
    reach = [rows.groupby(tie)["side"].transform("nunique") for tie in ("digest", "group", "given_group")]
    SPLIT.check(rows.assign(sides=pd.concat(reach, axis=1).max(axis=1).astype(int)))
    return split
