import hashlib
import shutil
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from msmodels.atomic import PARTIAL_PREFIX
from msmodels.flows.cli import main
from msmodels.imaging.normalization import Normalization
from msmodels.tasks.runtime.image_cache import cached_by_image
from msmodels.tasks.runtime.stacked_arrays import holder, in_any_order, put_arrays
from msmodels.tasks.runtime.store import put_array, put_value

ARRAYS = [
    np.arange(24, dtype=np.uint8).reshape(2, 3, 4).T,
    np.array(2.5, np.float16),
    np.empty((0, 3), ">i2"),
    np.array(["a\nb", "é"]),
    np.arange(2**20, dtype=np.float64),
]


@pytest.mark.parametrize("array", ARRAYS)
def test_a_stored_array_is_a_numpy_file_named_by_its_bytes_and_comes_back_read_only(array):
    ref = put_array(array)
    assert ref.name == f"{hashlib.sha256(ref.path.read_bytes()).hexdigest()}.npy"
    np.testing.assert_array_equal(np.load(ref.path), array, strict=True)
    np.testing.assert_array_equal(ref.array(), array, strict=True)
    assert not ref.array().flags.writeable


def test_remembered_arrays_come_back_as_they_were():
    arrays = [*ARRAYS, *(np.flip(array) for array in ARRAYS)]
    digests = list(map(str, range(len(arrays))))
    cached_by_image("settings", digests, lambda missing: arrays)
    results = cached_by_image("settings", digests[::-1], lambda missing: pytest.fail("it is cached"))
    for found, array in zip(results, arrays[::-1], strict=True):
        np.testing.assert_array_equal(found, array, strict=True)


def test_small_arrays_of_one_kind_share_a_file_and_large_ones_do_not():
    small = [np.full((2, 3), number, dtype) for number in range(3) for dtype in ("u1", "f4")]
    addresses = put_arrays([*small, np.zeros(2**20), np.ones(2**20)])
    assert pd.factorize(np.array([holder(at).name for at in addresses]))[0].tolist() == [0, 1] * 3 + [2, 3]
    np.testing.assert_array_equal(np.load(holder(addresses[1]).path), small[1::2], strict=True)
    assert sorted(array.sum() for array in in_any_order(addresses[1:])) == [0, 0, 6, 6, 12, 12, 2**20]


def test_a_shared_value_is_one_object_while_it_is_in_use_and_is_then_freed():
    ref = put_value(Normalization(1, (0.0,), (1.0,)))
    value = ref.shared_value()
    assert ref.shared_value() is value == ref.value()
    watched = weakref.ref(value)
    del value
    assert watched() is None


def test_a_cache_that_cannot_be_written_says_how_to_move_it(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MSMODELS_HOME", str(tmp_path / "file/cache"))
    assert main(["cache", "prune"]) == 1
    assert "MSMODELS_HOME moves" in capsys.readouterr().err


@pytest.mark.parametrize("put", [put_array, put_value])
def test_a_file_that_another_task_has_just_stored_and_opened_need_not_be_replaced(put, monkeypatch):
    def as_on_windows(partial, path):
        shutil.copyfile(partial, path)
        if not path.name.startswith(PARTIAL_PREFIX):  # No other task knows a scratch file.
            raise PermissionError(13, "The file is in use", str(path))

    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert put(np.ones(3)).is_intact()
    assert cached_by_image("gain", ["a"], lambda missing: [np.array(5)]) == [5]
