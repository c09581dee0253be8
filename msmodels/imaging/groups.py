"""Groups: sets of images that must stay on one side of every split."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from msmodels.errors import InputError

Column = Sequence[Any] | np.ndarray


def linked_groups(*columns: Column) -> np.ndarray:
    """A group number for each item, shared by items that have a value in common in any column.

    With digests and patients as the columns, identical images stay together, and so do their patients'
    other images. ``None`` links nothing. Groups are numbered in order of first appearance.
    """
    count = len(columns[0])
    links = []
    for column in columns:
        first: dict[Any, int] = {}
        links += [
            item if value is None else first.setdefault(value, item) for item, value in enumerate(column)
        ]
    return joined_by(count, np.tile(np.arange(count), len(columns)), links)


def joined_by(count: int, first: Column, second: Column) -> np.ndarray:
    """A group number for each of ``count`` items, shared by those that a chain of pairs joins."""
    graph = coo_array((np.ones(len(first)), (first, second)), (count, count))
    return connected_components(graph, directed=False)[1]


def group_numbers(groups: Any, count: int) -> np.ndarray:
    """A number for each group. An item with no group is alone."""
    if groups is None:
        return np.arange(count)
    if np.shape(groups) != (count,):
        raise InputError(f"The groups have shape {np.shape(groups)}. Expected one for each of {count} items.")
    return linked_groups([None if is_missing(group) else group for group in groups])


def is_missing(value: Any) -> bool:
    """None, and NaN and its like, which do not equal themselves."""
    return value is None or str(value == value) != "True"
