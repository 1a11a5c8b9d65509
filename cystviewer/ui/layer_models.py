"""Running a model on any image layer of the user's own napari, with no study."""

import sys
from functools import partial
from typing import Any

import napari
from napari.layers import Image as ImageLayer
from qtpy.QtWidgets import QComboBox, QTextBrowser, QWidget

from cystviewer.core import CystViewerError, Result
from cystviewer.models import Section
from cystviewer.reports.results import found_text, result_sections
from cystviewer.ui import warm_up
from cystviewer.ui.layer_data import boxes_layer, grid_of, image_of, label_array, result_layer
from cystviewer.ui.settings_form import ModelChooser
from cystviewer.ui.status import TaskBar
from cystviewer.ui.widgets import button, column, label, row, sections_html
from cystviewer.ui.workers import Task


class LayerModelsPanel(QWidget):
    """Each run adds new layers, so nothing that the user has corrected is replaced."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self._layers: list[Any] = []
        self.task = Task(self, "model", self._say)
        self.chooser, self.layer, self.details = ModelChooser(), QComboBox(), QTextBrowser()
        self.run = button("Run", self._run)
        choice = row(label("Layer"), self.layer, grows=self.layer)
        column(choice, self.chooser, self.run, TaskBar(self.task), self.details, grows=self.details, inside=self)
        for event in ("inserted", "removed", "renamed"):
            getattr(self._viewer.layers.events, event).connect(self._list_layers)
        self.destroyed.connect(partial(Task.close, self.task))
        self._list_layers()

    def _say(self, text: str, problem: bool = False) -> None:
        self.details.setHtml(sections_html([Section("Not done" if problem else "", text)]))

    def _list_layers(self) -> None:
        chosen = self.layer.currentText()
        self._layers = [layer for layer in self._viewer.layers if isinstance(layer, ImageLayer)]
        self.layer.clear()
        self.layer.addItems([layer.name for layer in self._layers])
        self.layer.setCurrentText(chosen)
        self.run.setEnabled(bool(self._layers))

    def _run(self) -> None:
        if not (model := self.chooser.model):
            return
        layer, settings = self._layers[self.layer.currentIndex()], self.chooser.form.values()
        try:
            image = image_of(layer)
        except CystViewerError as error:
            self._say(str(error), problem=True)
            return
        self._say("" if "torch" in sys.modules else warm_up.NOTICE)
        self.task.start(
            "Running",
            lambda context: model.run(image, context=context, **settings),
            partial(self._add, layer, model.name),
        )

    def _add(self, source: Any, model: str, result: Result) -> None:
        """On the layer that the run was started on, wherever that lies."""
        name, stacked = f"{source.name}: {model}", source.ndim == 3
        grid = grid_of(source)
        for title, picture in result.images.items():
            data, properties = result_layer(picture, source)
            self._viewer.add_image(data, name=f"{name} {title}", **properties)
        if result.segments:
            labels = label_array(result.segments, source.ndim)
            self._viewer.add_labels(labels, name=f"{name} masks", **grid)
        if result.boxes:
            shapes, properties = boxes_layer(result.boxes, stacked)
            text = {"string": "{score:.2f}", "anchor": "upper_left", "color": properties["edge_color"]}
            about = {"cystviewer": {"image": source.name, "size": tuple(map(int, source.level_shapes[0][:-3:-1]))}}
            self._viewer.add_shapes(shapes, metadata=about, name=f"{name} boxes", text=text, **properties, **grid)
        found = Section("", found_text(result).capitalize() + ".")
        self.details.setHtml(sections_html([found, *result_sections(result)]))
