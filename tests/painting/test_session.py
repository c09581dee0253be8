from queue import Queue

import numpy as np
import pytest
import tifffile

from msmodels import MSSLSegmenter
from msmodels.painting.events import Failed, NoPrediction, Opened, Prediction
from msmodels.painting.folder import PaintFolder
from msmodels.painting.session import Display, Session
from msmodels.reading.settings import ImageReading
from tests.toy_strokes import disc, dots

ALL = np.s_[0:64, 0:64]


class Window:
    """Does what the panel does, and waits for events."""

    def __init__(self, folder, model=None):
        self.session, self.events = Session(folder, model, network_steps=0), Queue()
        self.session.start(self.events.put)
        self.image = self.next(Opened).image

    def next(self, kind, **fields):
        while True:
            event = self.events.get(timeout=60)
            if isinstance(event, kind) and fields.items() <= vars(event).items():
                return event
            assert not isinstance(event, Failed), event

    def paint(self, labels):
        self.image.strokes[...] = labels + 1
        self.session.painted(self.image, ALL)


@pytest.fixture
def open_window(folder, monkeypatch):
    monkeypatch.setattr("msmodels.painting.session.PAUSE_SECONDS", 0.05)
    windows = []
    yield lambda *model: windows.append(Window(folder, *model)) or windows[-1]
    for window in windows:
        window.session.close()


def test_the_view_is_answered_first_then_the_image_and_then_by_the_full_model(open_window):
    window, truth = open_window(), disc(0)[1]
    window.session.look(window.image, view := np.s_[0:32, 0:64], Display(objects=True))
    window.next(NoPrediction)
    window.paint(dots(truth))
    answers = [window.next(Prediction) for _ in range(3)]
    assert [(own.model, own.view) for own in answers] == [("quick", view), ("quick", ALL), ("full", ALL)]
    for answer in answers:
        assert np.mean(answer.classes == truth[answer.view] + 1) > 0.97
    assert answers[-1].objects.max() == 1


def test_a_later_session_predicts_from_the_saved_strokes(open_window):
    first = open_window()
    first.paint(dots(disc(0)[1]))
    first.session.close()
    second = open_window()
    second.session.open(1)
    second.session.look(second.next(Opened).image, ALL, Display())
    assert np.mean(second.next(Prediction, index=1).classes == disc(1)[1] + 1) > 0.97


def test_a_failed_save_is_reported_and_tried_again(open_window, folder):
    window = open_window()
    (folder.masks / "a.png").mkdir()
    window.paint(strokes := dots(disc(0)[1]))
    assert "a.png" in window.next(Failed).problem
    (folder.masks / "a.png").rmdir()
    window.session.close()
    np.testing.assert_array_equal(folder.read_strokes(0), strokes + 1)


def test_a_damaged_image_is_named_and_stops_no_other(open_window, images):
    (images / "b.tif").write_bytes(b"II*\0")
    window = open_window()
    window.session.open(1)
    assert "b.tif" in window.next(Failed).problem
    window.session.look(window.image, ALL, Display())
    window.paint(dots(disc(0)[1]))
    window.next(Prediction)


def test_a_volume_among_flat_images_is_refused_by_name(images, tmp_path):
    tifffile.imwrite(images / "stack.tif", np.stack([disc(0)[0]] * 5), imagej=True, metadata={"axes": "ZYX"})
    session, events = Session(PaintFolder(images, tmp_path / "out", ImageReading())), Queue()
    session.start(events.put)
    assert "volumes: stack.tif" in events.get(timeout=60).problem
    session.close()


def test_a_starting_model_predicts_before_any_stroke_in_the_folders_numbers(open_window, folder):
    image, truth = disc(1)
    folder.name_classes(["class 1", "other"])
    window = open_window(MSSLSegmenter(n_estimators=8, network_steps=0).fit([image], [truth]))
    window.session.look(window.image, ALL, Display(starting_model=True))
    assert folder.classes == ["class 1", "other", "background"]
    assert np.mean(window.next(Prediction, model="starting").classes == np.where(disc(0)[1], 1, 3)) > 0.97
