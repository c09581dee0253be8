"""An in-memory cache of the network's results, so that cross-validation runs each image only once."""

import threading
from collections.abc import Callable, Hashable

import numpy as np
from cachetools import LRUCache, cached

Arrays = tuple[np.ndarray, ...]

_results: LRUCache[Hashable, Arrays] = LRUCache(2**27, lambda arrays: sum(array.nbytes for array in arrays))


@cached(_results, key=lambda key, compute: key, lock=threading.Lock())
def recent(key: Hashable, compute: Callable[[], Arrays]) -> Arrays:
    """What ``compute`` gives, read-only. ``key`` must stand for all that it depends on."""
    arrays = compute()
    for array in arrays:
        array.flags.writeable = False
    return arrays
