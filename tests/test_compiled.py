import numba.core.caching
import numpy as np

from msmodels.compiled import kernel
from msmodels.threads import thread_map


def count_finite(values):
    count = 0
    for value in values:
        count += value - value == 0
    return count


def test_a_kernel_runs_on_many_threads_and_knows_infinity_though_no_folder_can_cache_it(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    compiled = kernel(count_finite)
    assert compiled.stats.cache_path is None
    assert thread_map(compiled, [np.array([1, np.inf, np.nan, 2])] * 16, n_jobs=4) == [2] * 16
