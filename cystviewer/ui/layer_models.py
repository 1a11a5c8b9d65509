"""Running a model on any image layer of the user's own napari, with no study."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

import napari
import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer, Shapes
from qtpy.QtWidgets import QComboBox, QFormLayout, QScrollArea, QTextBrowser, QWidget

from cystviewer.core import CystViewerError, Result
from cystviewer.models import Context, Section
from cystviewer.reports.results import found_text, result_sections
from cystviewer.ui import warm_up
from cystviewer.ui.layer_data import (
    boxes_layer,
    boxes_on,
    grid_of,
    image_of,
    label_array,
    labels_on,
    result_layer,
    segments_of,
)
from cystviewer.ui.settings_form import ModelChooser
from cystviewer.ui.status import TaskBar
from cystviewer.ui.widgets import button, column, sections_html
from cystviewer.ui.workers import Task

RESULT = "cystviewer result"
"""In the metadata of a model's picture, which is not what the next run is meant for."""


class _LayerList(QComboBox):
    """The viewer's layers of one kind. It turns to the one that the user selects."""

    def __init__(self, viewer: Any, kind: type[Layer]) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._all, self._kind = viewer.layers, kind
        events = self._all.events
        for event in (events.inserted, events.removed, events.renamed, self._all.selection.events.active):
            event.connect(self._list)
        self._list()

    def _list(self) -> None:
        chosen, active = self.currentText(), self._all.selection.active
        fitting = [layer for layer in self._all if isinstance(layer, self._kind)]
        self.clear()
        self.addItems([layer.name for layer in fitting])
        name = active.name if active in fitting and RESULT not in active.metadata else chosen
        self.setCurrentIndex(max(0, self.findText(name)))

    @property
    def layer(self) -> Any:
        return self._all[self.currentText()] if self.count() else None


class LayerModelsPanel(QScrollArea):
    """Each run adds new layers, so nothing that the user has corrected is replaced."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(widgetResizable=True, minimumWidth=320)
        self._viewer = viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.task = Task(self, "model", self._say)
        self.chooser, self.details, self.run = ModelChooser(), QTextBrowser(), button("Run", self._run)
        self.layer, self.labels, self.shapes = (_LayerList(viewer, kind) for kind in (ImageLayer, Labels, Shapes))
        self.labels.setPlaceholderText("no Labels layer")
        self.shapes.setPlaceholderText("no Shapes layer")
        self._inputs = QFormLayout()
        for title, field in (("Image", self.layer), ("Segments", self.labels), ("Boxes", self.shapes)):
            self._inputs.addRow(title, field)
        page = QWidget()
        column(self.chooser, self._inputs, self.run, TaskBar(self.task), self.details, grows=self.details, inside=page)
        self.setWidget(page)
        self.chooser.changed.connect(self._show_inputs)
        self.destroyed.connect(partial(Task.close, self.task))
        self._show_inputs()

    def _say(self, text: str, problem: bool = False) -> None:
        self.details.setHtml(sections_html([Section("Not done" if problem else "", text)]))

    def _show_inputs(self) -> None:
        model = self.chooser.model and self.chooser.model.model
        self._inputs.setRowVisible(self.labels, bool(model and model.takes_segments and not model.takes_prompts))
        self._inputs.setRowVisible(self.shapes, bool(model and model.takes_prompts))
        self.run.setEnabled(bool(model))

    def _run(self) -> None:
        model, layer, settings = self.chooser.model, self.layer.layer, self.chooser.form.values()
        assert model
        try:
            if not layer:
                raise CystViewerError("Open an image first.")
            image, frame = image_of(layer), _frame_on_screen(layer, self._viewer)
            labels = None if self.labels.isHidden() else self.labels.layer
            painted = labels_on(labels, image) if labels else None
            boxes = [] if self.shapes.isHidden() else boxes_on(self.shapes.layer, layer, frame)
        except CystViewerError as error:
            self._say(str(error), problem=True)
            return

        def work(context: Context) -> Result:
            segments = [] if painted is None else segments_of(painted)
            run = partial(model.run, image, segments, on_screen=frame, context=context, **settings)
            first, *others = [run(prompts=[box]) for box in boxes] or [run()]
            return replace(first, segments=[one for result in (first, *others) for one in result.segments])

        self._say("" if "torch" in sys.modules else warm_up.NOTICE)
        self.task.start("Running", work, partial(self._add, layer, model.name))

    def _add(self, source: Any, model: str, result: Result) -> None:
        """On the layer that the run was started on, wherever that lies."""
        name, stacked = f"{source.name}: {model}", source.ndim == 3
        grid = grid_of(source)
        for title, picture in result.images.items():
            data, properties = result_layer(picture, source)
            self._viewer.add_image(data, name=f"{name} {title}", metadata={RESULT: True}, **properties)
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


def _frame_on_screen(layer: ImageLayer, viewer: Any) -> int:
    frame = layer.world_to_data(viewer.dims.point)[0] if layer.ndim == 3 else 0
    return int(np.clip(round(frame), 0, layer.level_shapes[0][0] - 1))
