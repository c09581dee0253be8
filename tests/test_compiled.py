import numba.core.caching
import numpy as np
import pytest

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


def altered(content):
    middle = content.index(b"count_finite")
    return content[:middle] + b"x" + content[middle + 1 :]


@pytest.mark.parametrize(
    ("ending", "damage"), [("nbi", lambda _: b""), ("nbc", lambda content: content[:99]), ("nbc", altered)]
)
def test_a_damaged_cache_is_compiled_again_and_replaced(tmp_path, monkeypatch, ending, damage):
    def cache_hits():
        compiled = kernel(count_finite)
        assert compiled(np.ones(3)) == 3
        return sum(compiled.stats.cache_hits.values())

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    cache_hits()
    (path,) = tmp_path.rglob(f"*.{ending}")
    path.write_bytes(damage(path.read_bytes()))
    assert [cache_hits(), cache_hits()] == [0, 1]
