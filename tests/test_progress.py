import re
import sys
import time
from dataclasses import dataclass

import numpy as np
import pytest

from msmodels import Descriptor, DissimilarityClassifier, progress


@dataclass(frozen=True)
class Slow(Descriptor):
    scales = (1.0,)

    def describe(self, image):
        time.sleep(0.01)
        return image.mean(axis=(0, 1))[None]


@pytest.mark.parametrize(
    ("notebook", "silent_seconds", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_only_a_long_fit_that_is_watched_shows_progress(notebook, silent_seconds, shown, monkeypatch, capsys):
    monkeypatch.setattr(progress, "SILENT_SECONDS", silent_seconds)
    monkeypatch.setattr(progress, "_REFRESH_SECONDS", 0.002)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", None)

    DissimilarityClassifier(Slow()).fit(np.random.default_rng(0).random((6, 8, 8)), [0, 1] * 3)

    text = capsys.readouterr().err
    assert re.search(r"Fitting: describe batch, image 6 of 6.*\r +\r$", text) if shown else not text
