import errno
import os
import tempfile

import numpy as np
import pytest

from msmodels.stacking.tiling import storage
from msmodels.stacking.tiling.tile_cache import TileCache


@pytest.fixture(autouse=True)
def all_on_disk(monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES_IN_MEMORY", 0)


@pytest.mark.parametrize("has_fallocate", [True, False])
def test_a_map_on_disk_has_its_room_before_it_is_written(tmp_path, monkeypatch, has_fallocate):
    if not has_fallocate:
        monkeypatch.delattr(os, "posix_fallocate")
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **options: (tmp_path / "map").open("w+b", **options)
    )
    array = storage.allocate((512, 512), np.float32)
    assert not array.any()
    assert (tmp_path / "map").stat().st_blocks * 512 >= array.nbytes


def test_a_full_temporary_folder_is_named(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "posix_fallocate", refuse)
    with pytest.raises(OSError, match=r"No space left.*4 MB.*TMPDIR") as caught:
        storage.allocate((1000, 1000), np.float32)
    assert caught.value.filename == tempfile.gettempdir()


@pytest.mark.parametrize("wanted", [[1, 1, 1], [1, 0, 1], [0, 0, 0]])
def test_kept_planes_come_back_from_a_file_without_holes(wanted):
    spill, planes = TileCache(), np.arange(1, 61, dtype=np.uint8).reshape(3, 4, 5)
    for key in "ab":
        spill.put(key, planes, np.array(wanted, bool))
    np.testing.assert_array_equal(spill.get("b"), planes * np.array(wanted)[:, None, None])
    assert spill._file.seek(0, os.SEEK_END) == 2 * 20 * sum(wanted)
