import pytest
from PIL import Image

from msmodels.painting.folder import PaintFolder
from msmodels.reading.settings import ImageReading
from tests.toy_strokes import disc


@pytest.fixture
def images(tmp_path):
    (tmp_path / "images/day 2").mkdir(parents=True)
    for number, name in enumerate(["a.png", "b.tif", "day 2/a.png"]):
        Image.fromarray(disc(number)[0]).save(tmp_path / "images" / name)
    return tmp_path / "images"


@pytest.fixture
def folder(images, tmp_path):
    folder = PaintFolder(images, tmp_path / "painted", ImageReading())
    yield folder
    folder.close()
