import numpy as np
import pytest
import tifffile
from PIL import Image

from msmodels.reading.datasets import read_dataset
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def grey(rng):
    return rng.integers(0, 256, (24, 36), dtype=np.uint8)


@pytest.fixture
def rgb(rng):
    return rng.integers(0, 256, (24, 36, 3), dtype=np.uint8)


@pytest.fixture
def save(tmp_path):
    """Write an array, a Pillow image, bytes or text below the test's folder, as the name's ending says."""

    def save(name, content=b"", **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif isinstance(content, Image.Image):
            content.save(path, **options)
        elif path.suffix == ".tif":
            tifffile.imwrite(path, content, **options)
        elif path.suffix == ".npy":
            np.save(path, content)
        else:
            Image.fromarray(content).save(path, **options)
        return path

    return save


@pytest.fixture
def read_masks(tmp_path, save, rng):
    """Read masks, given by file name, beside images of their own size."""

    def read_masks(masks, *, folder="set", coding=None, size=None, **settings):
        for name, mask in masks.items():
            save(f"{folder}/masks/{name}", mask)
            image = rng.integers(0, 256, size or np.asarray(mask).shape[:2], dtype=np.uint8)
            save(f"{folder}/images/{name.split('.')[0]}.png", image)
        reading = MaskReading(**settings)
        entries = list_masked(tmp_path / folder / "images", tmp_path / folder / "masks", reading)
        return read_dataset(entries, reading, coding=coding)

    return read_masks
