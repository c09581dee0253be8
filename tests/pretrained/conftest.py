import json
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from msmodels.pretrained import backbone, hub
from msmodels.pretrained.recent import recent


class PatchValues:
    """A network without torch: each block's token is a random projection of the patch's pixels."""

    patch, depth = 8, 6

    def __init__(self):
        self.pictures, self.deepest, self._lock = [], 0, threading.Lock()

    def blocks_at(self, shares):
        return tuple(sorted({max(1, round(share * self.depth)) for share in shares}))

    def __call__(self, picture, blocks):
        with self._lock:
            self.pictures.append(picture.shape)
            self.deepest = max(self.deepest, *blocks)
        rows, columns = np.floor_divide(picture.shape[:2], self.patch)
        patches = picture.mean(axis=-1).reshape(rows, 8, columns, 8).swapaxes(1, 2).reshape(rows, columns, 64)
        layers = [patches @ np.random.default_rng(block).normal(0, 0.2, (64, 12)) for block in blocks]
        return [(np.float32(tokens.std(axis=(0, 1))), np.float32(tokens)) for tokens in layers]


def write_files(folder, weights=b"weights"):
    folder.mkdir(parents=True)
    for name, content in zip(
        backbone.BACKBONE_FILES.names, (json.dumps({}).encode(), b"{}", weights), strict=True
    ):
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture(autouse=True)
def nothing_remembered():
    recent.cache_clear()
    backbone._network.cache_clear()


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """A folder of made-up weights, found as real ones are, and the network that they stand for."""
    network = PatchValues()
    monkeypatch.setattr(hub, "find_spec", lambda name: True)
    monkeypatch.setattr(backbone, "_network", lambda own: own.folder() and network)
    return SimpleNamespace(folder=write_files(tmp_path / "net"), network=network, write=write_files)
