"""The two ways into the panel: the command's window, and napari's menu of plugins."""

from pathlib import Path

import napari
from magicgui.widgets import Container, FileEdit, PushButton
from qtpy.QtWidgets import QVBoxLayout, QWidget

from msmodels.errors import InputError
from msmodels.napari.panel import Panel, plain_label
from msmodels.painting.folder import PaintFolder
from msmodels.painting.session import Session
from msmodels.reading.settings import ImageReading


def open_window(session: Session) -> Panel:
    """A new viewer with the panel. `napari.run` then handles its events."""
    viewer = napari.Viewer(title=f"msmodels paint: {session.folder.out.name}")
    panel = Panel(viewer, session)
    viewer.window.add_dock_widget(panel, name="msmodels", area="right")
    return panel


class PaintPlugin(QWidget):
    """Asks for the two folders, and then shows the panel."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.viewer = napari_viewer
        self.images, self.out = FileEdit(mode="d", label="Images"), FileEdit(mode="d", label="Save in")
        self.start, self.problem = PushButton(text="Start painting"), plain_label()
        self.start.clicked.connect(self._start)
        self._form = Container(widgets=[self.images, self.out, self.start])
        self._column = QVBoxLayout(self)
        self._column.addWidget(self._form.native)
        self._column.addWidget(self.problem)

    def _start(self) -> None:
        try:
            if not (self.images.line_edit.value and self.out.line_edit.value):
                raise InputError("Choose the folder of images, and one for the strokes and the model.")
            images, out = (Path(each.value).expanduser().absolute() for each in (self.images, self.out))
            session = Session(PaintFolder(images, out, ImageReading()))
        except (InputError, OSError) as error:
            self.problem.setText(str(error))
            return
        self._form.hide()
        self.problem.hide()
        self._column.addWidget(Panel(self.viewer, session))
