"""The panel: its controls, and what each event of the session changes."""

import webbrowser
from collections.abc import Callable
from typing import Any

import napari
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QApplication,
    QCheckBox,
    QComboBox,
    QDockWidget,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from msmodels.errors import InputError
from msmodels.napari.canvas import Canvas
from msmodels.painting.events import (
    Event,
    Failed,
    Fitting,
    NoPrediction,
    Opened,
    OpenImage,
    Prediction,
    Trained,
)
from msmodels.painting.folder import COLOURS
from msmodels.painting.session import Display, Session
from msmodels.scale_space.boxes import intersection
from msmodels.stacking.live.views import View

_WIDTH = 290
_MILLISECONDS_BETWEEN_LOOKS = 100
_LONGEST_PROBLEM = 600
_HOW_TO_PAINT = (
    "Choose a class and drag on the image. Each stroke is saved. Double-click a class to rename it."
)
_AT_THE_RING = "Choose the class that lies under the yellow dot, and paint a stroke from there."
_MODELS = {
    "quick": "Quick prediction. Paint over its mistakes, or pause for the full model.",
    "full": "The full model's prediction. Paint over its mistakes.",
    "starting": "The starting model's prediction. Paint over its mistakes, then accept it.",
}


class Panel(QWidget):
    """Shows a session in a viewer, until it is closed."""

    _arrived = Signal(object)

    def __init__(self, viewer: napari.Viewer, session: Session) -> None:
        super().__init__()
        self.viewer, self.session, self.folder = viewer, session, session.folder
        self.canvas: Canvas | None = None
        self._build()
        self._list_classes(0)
        self._arrived.connect(self._handle)
        # napari has no event for a change of the view that covers zoom, planes and the window's size.
        self._timer = QTimer(self, interval=_MILLISECONDS_BETWEEN_LOOKS, timeout=self._look)
        self._timer.start()
        QApplication.instance().aboutToQuit.connect(self.finish)
        session.start(self._arrived.emit)

    def finish(self) -> None:
        """Save what is left, and let no more be painted."""
        if self._timer.isActive():
            self._timer.stop()
            if self.canvas:
                self.canvas.strokes.editable = False
            self.session.close()

    def _build(self) -> None:
        self.images = QComboBox(minimumContentsLength=12)
        self.images.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.images.addItems([self._title(index) for index in range(len(self.folder))])
        self.images.activated.connect(self._open)
        self.previous = _button("Previous", "The image before this one.", lambda: self._step(-1))
        self.next = _button("Next", "The image after this one.", lambda: self._step(1))

        self.classes = QListWidget(maximumHeight=110)
        self.classes.currentRowChanged.connect(self._choose_class)
        self.classes.itemClicked.connect(self._choose_class)
        self.classes.itemChanged.connect(self._rename_class)
        self.add_class = _button("Add a class", "A class without strokes is not learned.", self._add_class)

        self.status, self.count, self.problem, self.result = (plain_label() for _ in range(4))
        self.problem.setStyleSheet("color: #ff8a65")
        self.starting_model = QCheckBox("Use the starting model", checked=True)
        self.uncertainty = QCheckBox("Show where it is unsure", toggled=self._show_layers)
        self.objects = QCheckBox("Show and count objects", toggled=self._show_layers)
        self.split = QCheckBox("Separate those that touch", checked=True, enabled=False)
        self.where_next = _button("Where next?", "Go to where a stroke should help most.", self._suggest)
        self.accept = _button(
            "Accept as mask", "Label all that is predicted. Ctrl+Z undoes it.", self._accept
        )
        self.train = _button("Train and open the report", "Run `msmodels train segmenter`.", self._train)

        checks = [self.starting_model] * bool(self.session.model) + [
            self.uncertainty,
            self.objects,
            self.split,
        ]
        hint = plain_label(_HOW_TO_PAINT)
        column = QVBoxLayout(self)
        column.addWidget(_group("Image", self.images, [self.previous, self.next]))
        column.addWidget(_group("1. Paint", hint, self.classes, self.add_class))
        column.addWidget(
            _group("2. Correct", [self.where_next, self.accept], *checks, self.status, self.count)
        )
        column.addWidget(_group("3. Train", self.train, self.result))
        column.addWidget(self.problem)
        column.addStretch()
        self.setMinimumWidth(_WIDTH)
        self._show_prediction(None, "Opening…")

    def _handle(self, event: Event) -> None:
        match event:
            case Opened(image, point):
                self._show_image(image, point)
            case Prediction() if self.canvas and event.index == self.canvas.image.index:
                self._show_prediction(event, _MODELS[event.model])
            case NoPrediction(reason):
                self._show_prediction(None, reason)
            case Fitting() if self.status.text().startswith(_MODELS["quick"]):
                self.status.setText("Quick prediction. The full model is being fitted, and you can go on.")
            case Trained(report, problem):
                self.train.setEnabled(True)
                self.result.setText(f"The model is in {report.parent}" if report else "Training failed.")
                self._show_problem(problem)
                if report:
                    webbrowser.open(report.as_uri())
            case Failed(problem):
                self.status.clear()
                self._show_problem(problem)

    def _show_image(self, image: OpenImage, point: tuple[int, ...] | None) -> None:
        if not self.canvas:
            self.canvas = Canvas(self.viewer, image, self._painted)
            self.canvas.strokes.events.selected_label.connect(self._follow_brush)
            self.canvas.name_classes(self.folder.classes)
            self._show_layers()
        elif self.canvas.image is not image:
            self.canvas.open(image)
            self._show_prediction(None, "Predicting…")
        self.images.setCurrentIndex(image.index)
        self._choose_class()
        if point:
            self.canvas.go_to(point)
            self.status.setText(_AT_THE_RING)

    def _show_prediction(self, found: Prediction | None, status: str) -> None:
        if self.canvas:
            self.canvas.show(found)
            if self.canvas.marker.visible:
                status = _AT_THE_RING
            elif found and intersection(found.view, view := self.canvas.view()) != view:
                status += " Only a part of the view is predicted."
        self.status.setText(status)
        self.accept.setEnabled(found is not None)
        self.where_next.setEnabled(found is not None)
        self.count.setVisible(found is not None and found.objects is not None)
        if self.canvas and found and found.objects is not None:
            is_whole = found.objects.shape == self.canvas.image.strokes.shape
            self.count.setText(f"Objects in this {'image' if is_whole else 'view'}: {found.objects.max():,}")

    def _show_layers(self) -> None:
        self.split.setEnabled(objects := self.objects.isChecked())
        if canvas := self.canvas:
            canvas.uncertainty.visible = self.uncertainty.isChecked()
            canvas.prediction.visible, canvas.objects.visible = not objects, objects

    def _show_problem(self, problem: str) -> None:
        self.problem.setText(
            problem if len(problem) <= _LONGEST_PROBLEM else f"{problem[:_LONGEST_PROBLEM]}…"
        )

    def _look(self) -> None:
        if not _is_docked(self):
            self.finish()
        elif self.canvas:
            starting = bool(self.session.model) and self.starting_model.isChecked()
            display = Display(starting, self.objects.isChecked(), self.split.isChecked())
            self.session.look(self.canvas.image, self.canvas.view(), display)

    def _painted(self, changed: View) -> None:
        if self.canvas:
            self._show_problem("")
            self.session.painted(image := self.canvas.image, changed)
            self.images.setItemText(image.index, self._title(image.index, painted=True))

    def _title(self, index: int, painted: bool = False) -> str:
        return self.folder.entries[index].name + " (painted)" * bool(painted or self.folder.mask_file(index))

    def _open(self, index: int) -> None:
        self._show_problem("")
        self.session.open(index)

    def _step(self, step: int) -> None:
        self.images.setCurrentIndex((self.images.currentIndex() + step) % len(self.folder))
        self._open(self.images.currentIndex())

    def _list_classes(self, chosen: int) -> None:
        self.classes.clear()
        for name, colour in zip(self.folder.classes, COLOURS[1:].tolist(), strict=False):
            swatch = QPixmap(14, 14)
            swatch.fill(QColor(*colour))
            icon = QIcon(swatch)
            icon.addPixmap(swatch, QIcon.Mode.Selected)
            item = QListWidgetItem(icon, name)
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            self.classes.addItem(item)
        self.classes.setCurrentRow(chosen)

    def _choose_class(self, *_: Any) -> None:
        if self.canvas and self.classes.currentRow() >= 0:
            self.canvas.choose(self.classes.currentRow() + 1)

    def _follow_brush(self) -> None:
        """napari's own controls can choose any number, but only a class that has a name may be painted."""
        if self.canvas and (number := self.canvas.strokes.selected_label):
            self.canvas.strokes.selected_label = number = min(number, self.classes.count())
            self.classes.setCurrentRow(number - 1)

    def _add_class(self) -> None:
        names = self.folder.classes
        free = (f"class {number}" for number in range(len(names) + 1, 2 * len(names) + 2))
        if self._name_classes([*names, next(name for name in free if name not in names)]):
            self._list_classes(len(names))
            self.classes.editItem(self.classes.currentItem())

    def _rename_class(self, item: QListWidgetItem) -> None:
        names, row = list(self.folder.classes), self.classes.row(item)
        if item.text() != names[row]:
            names[row] = item.text()
            self._name_classes(names)
            item.setText(self.folder.classes[row])

    def _name_classes(self, names: list[str]) -> bool:
        try:
            self.folder.name_classes(names)
        except (InputError, OSError) as error:
            self._show_problem(str(error))
            return False
        self._show_problem("")
        if self.canvas:
            self.canvas.name_classes(self.folder.classes)
        self.session.refresh()
        return True

    def _suggest(self) -> None:
        self._show_problem("")
        self.status.setText("Looking for the best place…")
        self.session.where_next()

    def _accept(self) -> None:
        if self.canvas:
            self.canvas.accept()
            self._choose_class()

    def _train(self) -> None:
        self._show_problem("")
        self.train.setEnabled(False)
        self.result.setText("Training. It can take a few minutes, and you can go on painting.")
        self.session.train()


def plain_label(text: str = "") -> QLabel:
    """It wraps, and never reads a user's words as HTML."""
    label = QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def _is_docked(widget: QWidget | None) -> bool:
    """napari closes a panel by taking it out of its dock, of which the panel is not told."""
    return widget is not None and (isinstance(widget, QDockWidget) or _is_docked(widget.parentWidget()))


def _button(text: str, tip: str, action: Callable[[], None]) -> QPushButton:
    button = QPushButton(text, toolTip=tip)
    button.clicked.connect(lambda: action())
    return button


def _group(title: str, *rows: QWidget | list[QWidget]) -> QGroupBox:
    group = QGroupBox(title)
    column = QVBoxLayout(group)
    for row in rows:
        column.addLayout(line := QHBoxLayout())
        for widget in row if isinstance(row, list) else [row]:
            line.addWidget(widget)
    return group
