"""Many small arrays in few stored files. A file of its own would cost more than describing a small image.

An array's address is its file's name in the store, followed by ``#row`` if that holds a stack of its like.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from msmodels.tasks.store import Ref, put_array
from msmodels.threads import batched

_STACK_BYTES = 2**21


def put_arrays(arrays: Sequence[np.ndarray]) -> list[str]:
    """Store the arrays, stacking those of one shape and type, and return their addresses."""
    alike = defaultdict(list)
    for position, array in enumerate(arrays):
        alike[array.shape, array.dtype].append(position)
    addresses = {}
    for (_, dtype), positions in alike.items():
        for stack in batched(positions, lambda position: arrays[position].nbytes / _STACK_BYTES):
            if len(stack) == 1:
                addresses[stack[0]] = put_array(arrays[stack[0]]).name
            else:
                name = put_array(np.array([arrays[position] for position in stack], dtype)).name
                addresses |= {position: f"{name}#{row}" for row, position in enumerate(stack)}
    return [addresses[position] for position in range(len(arrays))]


def holder(address: str) -> Ref:
    """The file in which an array lies."""
    return Ref(address.partition("#")[0])


def array_at(address: str) -> np.ndarray:
    """The stored array, read-only."""
    name, _, row = address.partition("#")
    return Ref(name).row(int(row)) if row else Ref(name).array()
