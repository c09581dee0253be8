"""Grouping items, so that small ones share the overhead of a call, a file or a thread."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")

_STACK_BYTES = 2**21


def batched(items: Iterable[Item], weight: Callable[[Item], float]) -> Iterator[list[Item]]:
    """Consecutive items in lists, each of which ends as soon as their weights add up to 1."""
    batch: list[Item] = []
    total = 0.0
    for item in items:
        batch.append(item)
        total += weight(item)
        del item  # A large one may then be freed before the next is made.
        if total >= 1:
            yield batch
            batch, total = [], 0.0
    if batch:
        yield batch


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items that have each key, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_stack(
    function: Callable[[np.ndarray], Iterable[Result]], arrays: Sequence[np.ndarray]
) -> list[Result]:
    """One result for each array, from a ``function`` that takes a stack of those of one shape and type."""
    alike = grouped(range(len(arrays)), lambda position: (arrays[position].shape, arrays[position].dtype))
    results: dict[int, Result] = {}
    for positions in alike.values():
        for part in batched(positions, lambda position: arrays[position].nbytes / _STACK_BYTES):
            results.update(zip(part, function(stacked([arrays[position] for position in part])), strict=True))
    return [results[position] for position in range(len(arrays))]


def stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """`np.stack` of arrays of one type, to be read only. A lone array is not copied."""
    return joined(arrays).reshape(len(arrays), *arrays[0].shape)


def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """The values of arrays of one type, end to end. `np.concatenate` would release the GIL for each."""
    if len(arrays) == 1:
        return arrays[0].reshape(-1)
    content = bytearray().join(np.ascontiguousarray(array).data for array in arrays)
    return np.ndarray(sum(array.size for array in arrays), arrays[0].dtype, content)
