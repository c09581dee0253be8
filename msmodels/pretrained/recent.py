"""The network's recent results by content, so that cross-validation and repeated scoring pay for each once."""

import threading
from collections.abc import Callable, Hashable

import numpy as np
from cachetools import LRUCache, cached


@cached(LRUCache(2**27, lambda array: array.nbytes), key=lambda key, compute: key, lock=threading.Lock())
def recent(key: Hashable, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """What ``compute`` gives, read-only. ``key`` must stand for all that it depends on."""
    result = compute()
    result.flags.writeable = False
    return result
