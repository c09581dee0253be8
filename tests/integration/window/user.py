"""A user of the painting window, who has only the mouse and the keyboard."""

import os
import time
import traceback

import napari
import numpy as np
from napari.qt import get_qapp
from qtpy.QtCore import QPoint, Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLineEdit

from msmodels.flows.cli import main
from msmodels.napari.panel import Panel

_PATIENCE = 240
_LEFT = Qt.MouseButton.LeftButton


class User:
    def __init__(self):
        self.viewer = napari.current_viewer()
        (self.panel,) = (own for own in QApplication.allWidgets() if isinstance(own, Panel))
        self.panel.window().resize(1280, 800)
        self._canvas = self.viewer.window._qt_viewer.canvas
        self.wait_until(lambda: self.panel.canvas)

    def wait_until(self, condition):
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.panel.status.text()
            assert not self.panel.problem.text(), self.panel.problem.text()
            self.rest(0.02)

    def wait_for(self, words):
        self.wait_until(lambda: words in self.panel.status.text())

    def rest(self, seconds):
        """Unlike `QTest.qWait`, this lets other Python threads run."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            QApplication.processEvents()
            time.sleep(0.005)

    def click(self, widget):
        assert widget.isEnabled()
        QTest.mouseClick(widget, _LEFT, pos=QPoint(10, widget.height() // 2))

    def choose(self, row):
        classes = self.panel.classes
        QTest.mouseClick(classes.viewport(), _LEFT, pos=self._row(row))

    def rename(self, row, name):
        self.choose(row)
        QTest.mouseDClick(self.panel.classes.viewport(), _LEFT, pos=self._row(row))
        editor = self.panel.classes.findChild(QLineEdit)
        QTest.keyClicks(editor, name)
        QTest.keyClick(editor, Qt.Key.Key_Return)
        self.rest(0.1)

    def drag(self, *points):
        """Through these rows and columns of the image."""
        self.rest(0.1)
        native, camera = self._canvas.native, self.viewer.scene.camera
        middle = np.array([native.height(), native.width()]) / 2
        places = [(np.subtract(point, camera.center[-2:]) * camera.zoom + middle) for point in points]
        first, *others = (QPoint(round(x), round(y)) for y, x in places)
        QTest.mousePress(native, _LEFT, pos=first)
        for place in others:
            QTest.mouseMove(native, place)
            self.rest(0.03)
        QTest.mouseRelease(native, _LEFT, pos=others[-1])

    def undo(self):
        QTest.keyClick(self._canvas.native, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)

    def screenshot(self, path):
        self.rest(0.3)
        self.viewer.screenshot(path, canvas_only=False, flash=False)

    def _row(self, row):
        return self.panel.classes.visualItemRect(self.panel.classes.item(row)).center()


def run_paint(arguments, script):
    """Run the command, and ``script(user)`` in its window, which is then closed."""

    def play():
        try:
            script(user := User())
            user.viewer.close()
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    get_qapp()
    QTimer.singleShot(0, play)
    return main(["paint", *map(str, arguments)])
