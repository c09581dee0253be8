"""The tasks of the stacked-learning experiments."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from msmodels.data_contracts.images import MASKED_IMAGES
from msmodels.errors import InputError
from msmodels.evaluation.segmentation import confusion_matrix
from msmodels.imaging.pixels import digest
from msmodels.model_file.records import record
from msmodels.reproduction import stacked
from msmodels.reproduction.protocols import TEST_PREFIX
from msmodels.reproduction.segmentation_protocols import TEMPLATE_IMAGES, TESTED_FLOWERS
from msmodels.tasks.hold_out import Split, checked
from msmodels.tasks.runtime.store import Ref, put_array
from msmodels.tasks.runtime.task import task
from msmodels.tasks.stored_images import StoredImages
from msmodels.threads import thread_map


@record("stacked-repeat")
@dataclass(frozen=True)
class Repeat:
    """One repeat: its model, its test images, and each method's confusion matrix, pooled over them."""

    model: Ref
    n_train: int
    test: StoredImages
    crf_weight: float | None
    confusions: dict[str, np.ndarray]


@task("resize")
def resize(images: StoredImages, size: tuple[int | None, int]) -> StoredImages:
    """Bring images and masks to the experiment's size."""
    table = images.table
    if table["depth"].notna().any() or len(table["class_pixels"].iat[0]) != 2:
        raise InputError("The experiment needs flat images, and masks of an object and its background.")

    def changes(row: int) -> dict[str, object]:
        pixels, mask = stacked.resized(images.images[row], images.masks[row], size)
        counts = np.bincount(mask[mask >= 0], minlength=2)
        return {
            "pixels": put_array(pixels).name,
            "digest": digest(pixels),
            "mask": put_array(mask).name,
            "mask_digest": digest(mask),
            "height": mask.shape[0],
            "width": mask.shape[1],
            "class_pixels": counts.tolist(),
            "labelled_pixels": counts.sum(),
        }

    table = table.assign(**pd.DataFrame(thread_map(changes, range(len(table)))))
    table = table.sort_values(["digest", "mask_digest", "name"], ignore_index=True)
    return images.remade(MASKED_IMAGES.check(table), "pixels", "mask")


@task("hold out")
def choose_template(images: StoredImages, seed: int) -> Split:
    """Train on flowers of one size, and test on a random draw of the others, or of a given test set."""
    table = images.table
    given = table["name"].str.startswith(TEST_PREFIX).to_numpy()
    candidates = np.flatnonzero(~given)
    areas = np.stack(table["class_pixels"])[:, stacked.OBJECT] / (table["height"] * table["width"]).to_numpy()
    count = min(TEMPLATE_IMAGES, len(candidates) if given.any() else len(table) // 2)
    train = candidates[stacked.template(areas[candidates], count)]
    others = np.flatnonzero(~table["group"].isin(table["group"].iloc[train]) & (given | ~given.any()))
    test = np.sort(np.random.default_rng(seed).permutation(others)[:TESTED_FLOWERS])
    note = (
        f"Flowers cover {areas[train].min():.0%} to {areas[train].max():.0%} of the template's images, and "
        f"{areas[test].min():.0%} to {areas[test].max():.0%} of the test images."
        if len(test)
        else ""
    )
    return checked(Split(images.take(train), images.take(test) if len(test) else None, notes=(note,)))


@task("CRF")
def fit_crf(model: Ref, train: StoredImages) -> float:
    """Choose the weight of the CRF's pairwise term on the training images."""
    return stacked.crf_weight(model.value(), train.images, train.masks)


@task("shift test")
def compare_methods(
    model: Ref, n_train: int, test: StoredImages, shifts: tuple[int, ...], crf_weight: float | None
) -> Repeat:
    """Segment the test images by each method."""
    segmenter = model.value()

    def confusions(row: int) -> dict[str, np.ndarray]:
        found = stacked.methods(segmenter, test.images[row], shifts, crf_weight)
        return {method: confusion_matrix(test.masks[row], numbers, 2) for method, numbers in found.items()}

    each = thread_map(confusions, range(len(test)))
    pooled = {method: np.sum([image[method] for image in each], axis=0) for method in each[0]}
    return Repeat(model, n_train, test, crf_weight, pooled)
