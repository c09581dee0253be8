"""A user's images, labels and groups, checked and put in the form that training takes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from msmodels.batches import batched
from msmodels.errors import InputError
from msmodels.imaging.copies.search import copy_groups
from msmodels.imaging.copies.seen import SeenImages
from msmodels.imaging.copies.thumbnails import all_thumbnails
from msmodels.imaging.groups import group_numbers, is_missing, linked_groups
from msmodels.imaging.pixels import as_pixels, digest
from msmodels.threads import thread_map

_HASHED_AT_ONCE = 2**22


@dataclass(frozen=True)
class TrainingSet:
    """Canonical images or tiles in order of content, so that the order they came in cannot matter.

    ``labels`` are positions in ``classes``, and ``groups`` also join identical images and near copies.
    """

    images: list[np.ndarray]
    classes: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    seen: SeenImages

    @classmethod
    def of(cls, X: Any, y: Any, groups: Any, tile: int | str | None, n_jobs: int | None) -> "TrainingSet":
        images = list(canonical(X))
        classes, labels = class_numbers(y, len(images))
        views, digests = all_thumbnails(images, n_jobs), _digests(images, n_jobs)
        ties, known = linked_groups(group_numbers(groups, len(images)), copy_groups(views)), digests.tolist()
        if tile is not None:
            images, sources = _tiles(images, tile)
            # Tiles stay with their image, unless it is the only one of its class and none could be held out.
            alone = (np.bincount(labels)[labels] == 1) & (groups is None)
            labels, ties = labels[sources], np.where(alone, None, ties)[sources]  # type: ignore[call-overload]
            digests = _digests(images, n_jobs)
            views, known = views + all_thumbnails(images, n_jobs), known + digests.tolist()
        order = np.lexsort((labels, digests))
        linked = linked_groups(digests[order], ties[order])
        return cls(
            [images[row] for row in order], classes, labels[order], linked, SeenImages.of(known, views)
        )


def canonical(images: Any) -> Iterator[np.ndarray]:
    """Each of a sequence of images as `as_pixels` gives it."""
    shape: tuple[int, ...] = getattr(images, "shape", ())
    one_image = len(shape) == 2 or (len(shape) == 3 and shape[-1] <= 4)
    if not isinstance(images, Iterable) or isinstance(images, str) or one_image:
        given = f"one array of shape {shape}" if shape else repr(images)
        raise InputError(f"The images are {given}. Expected a list of arrays, each an image.")
    for position, image in enumerate(images):
        try:
            yield as_pixels(image)
        except InputError as error:
            raise InputError(f"Image {position}: {error}") from None


def class_numbers(y: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes in order, and each of ``count`` labels as a position among them."""
    labels = np.asarray(y)
    if labels.shape != (count,):
        raise InputError(f"The labels have shape {labels.shape}. Expected one for each of {count} items.")
    if missing := [row for row, label in enumerate(y) if is_missing(label)]:
        raise InputError(f"{len(missing)} labels are missing, the first at position {missing[0]}.")
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"The classes are {classes.tolist()}. A classifier needs at least two.")
    return classes, numbers


def usual_shape(shapes: Iterable[tuple[int, ...]]) -> tuple[int, int]:
    """The commonest rows and columns."""
    rows, columns = Counter(shape[:2] for shape in shapes).most_common(1)[0][0]
    return int(rows), int(columns)


def _digests(images: list[np.ndarray], n_jobs: int | None) -> np.ndarray:
    batches = batched(images, lambda image: image.nbytes / _HASHED_AT_ONCE)
    return np.concatenate(thread_map(lambda batch: list(map(digest, batch)), batches, n_jobs))


def _tiles(images: list[np.ndarray], tile: int | str) -> tuple[list[np.ndarray], np.ndarray]:
    from msmodels.reading.datasets import cut_tiles
    from msmodels.reading.settings import LabelReading

    try:
        spec = str(LabelReading.model_validate({"tile": tile}).tile)
    except ValueError:
        raise InputError(
            f"The tile is {tile!r}. Expected a side of 8 pixels or more, or a grid such as '3x3'."
        ) from None
    cut = [[pixels for _, pixels in cut_tiles(image, spec)] for image in images]
    return [pixels for tiles in cut for pixels in tiles], np.repeat(np.arange(len(cut)), list(map(len, cut)))
