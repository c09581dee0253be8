"""Many small arrays in few stored files. A file of its own would cost more than describing a small image.

An array's address is its file's name in the store, followed by ``#row`` if that holds a stack of arrays.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from msmodels.batches import by_stack
from msmodels.tasks.runtime.store import Ref, put_array


def put_arrays(arrays: Sequence[np.ndarray]) -> list[str]:
    """Store the arrays, stacking those of one shape and type, and return their addresses."""

    def put(stack: np.ndarray) -> list[str]:
        if len(stack) == 1:
            return [put_array(stack[0]).name]
        name = put_array(stack).name
        return [f"{name}#{row}" for row in range(len(stack))]

    return by_stack(put, arrays)


def holder(address: str) -> Ref:
    """The file in which an array lies."""
    return Ref(address.partition("#")[0])


def in_any_order(addresses: Iterable[str]) -> Iterator[np.ndarray]:
    """The stored arrays, reading each file once."""
    for ref, own in groupby(sorted(addresses), holder):
        array, rows = ref.array(), (address.partition("#")[2] for address in own)
        yield from (array[int(row)] if row else array for row in rows)


def array_at(address: str) -> np.ndarray:
    """The stored array, read-only."""
    name, _, row = address.partition("#")
    return Ref(name).row(int(row)) if row else Ref(name).array()
