import pytest

from msmodels import MSSLSegmenter
from tests.toy_scenes import QUICK, scenes


@pytest.fixture(scope="session")
def segmenter():
    """The default method with two stages, on discs among smaller ones of the same colour."""
    return MSSLSegmenter(n_stages=2, **QUICK).fit(*scenes(range(6)))
