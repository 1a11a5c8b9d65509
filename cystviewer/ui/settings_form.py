"""Choosing a model, with a form made from its settings."""

from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QCheckBox, QComboBox, QFileDialog, QFormLayout, QLineEdit, QWidget

from cystviewer.core import CystViewerError
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import Listing, list_models
from cystviewer.models.settings import Setting, Settings
from cystviewer.models.shelf import shelve, shelved
from cystviewer.study.preferences import model_shelf
from cystviewer.ui.warm_up import keep_triton_out
from cystviewer.ui.widgets import button, column, label, row, show_sections, tip


class SettingsForm(QWidget):
    """Numbers are typed as text, and checked by the same rules as `--set`."""

    edited = Signal()

    def __init__(self, settings: type[Settings]) -> None:
        super().__init__()
        self._settings = {setting.name: setting for setting in settings.described()}
        self.fields = {name: _field(setting) for name, setting in self._settings.items()}
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        for name, field in self.fields.items():
            field.setToolTip(tip(self._settings[name].description))
            form.addRow(label(self._settings[name].title), field)
            done = next(name for name in ("toggled", "currentIndexChanged", "editingFinished") if hasattr(field, name))
            getattr(field, done).connect(lambda *_: self.edited.emit())

    def values(self) -> dict[str, Any]:
        """An empty field leaves its setting at the default."""
        values: dict[str, Any] = {}
        for name, field in self.fields.items():
            if isinstance(field, QCheckBox):
                values[name] = field.isChecked()
            elif isinstance(field, QComboBox):
                values[name] = field.currentData()
            elif text := field.text().strip():
                values[name] = text.replace(",", ".") if self._settings[name].kind == "number" else text
        return values


class _PresetOrFile(QComboBox):
    def __init__(self, setting: Setting) -> None:
        super().__init__()
        for name in setting.presets:
            self.addItem(name, name)
        self.addItem("A file…", setting.default)
        self.setCurrentIndex(self.findData(setting.default))
        self.activated.connect(self._browse)

    def _browse(self, at: int) -> None:
        if at == self.count() - 1:
            self.choose(QFileDialog.getOpenFileName(self, "Choose a file")[0] or self.itemData(at))

    def choose(self, value: str) -> None:
        if self.findData(value) < 0:
            self.insertItem(self.count() - 1, Path(value).name, value)
        self.setCurrentIndex(self.findData(value))


def _field(setting: Setting) -> Any:
    if setting.presets:
        return _PresetOrFile(setting)
    if setting.kind == "boolean":
        return QCheckBox(checked=bool(setting.default))
    if not setting.choices:
        return QLineEdit(placeholderText="automatic" if setting.default is None else str(setting.default))
    field, choices = QComboBox(), [None] * setting.optional + setting.choices
    for choice in choices:
        field.addItem("automatic" if choice is None else str(choice), choice)
    field.setCurrentIndex(choices.index(setting.default))
    return field


def _is_prompted(listing: Listing) -> bool:
    return bool(listing.model and listing.model.model.takes_prompts)


class ModelChooser(QWidget):
    """A plugin that fails to load is listed with its error."""

    changed = Signal()
    edited = Signal()
    """One of its settings."""

    def __init__(self, prompted_too: bool = True) -> None:
        super().__init__()
        keep_triton_out()
        self.names, self.summary = QComboBox(focusPolicy=Qt.FocusPolicy.TabFocus), label(wrap=True, bold=True)
        self.card = button("Card…", self._show_card, "Its data, measured figures and limits")
        self.listings: list[Listing] = []
        self._forms: list[SettingsForm] = []
        top = row(
            self.names, self.card, button("Add…", self._choose_folder, "A trained model's folder"), grows=self.names
        )
        self._layout = column(top, self.summary, inside=self, margin=0)
        faults: list[CystViewerError] = []
        listings = [*list_models(), *(Listing(one.name, one) for one in shelved(model_shelf(), faults.append))]
        listings += [Listing("a trained model", None, str(error)) for error in faults]
        for listing in sorted(listings, key=lambda one: (not one.model, _is_prompted(one))):
            if prompted_too or not _is_prompted(listing):
                self.add(listing)
        self.names.currentIndexChanged.connect(self._show)
        self._show()

    @property
    def model(self) -> LoadedModel | None:
        return self.listings[self.names.currentIndex()].model if self.listings else None

    @property
    def form(self) -> SettingsForm:
        return self._forms[self.names.currentIndex()]

    def loaded(self) -> list[LoadedModel]:
        return [listing.model for listing in self.listings if listing.model]

    def add(self, listing: Listing) -> None:
        self.listings.append(listing)
        self._forms.append(SettingsForm(listing.model.model.settings if listing.model else Settings))
        self._layout.addWidget(self._forms[-1])
        self._forms[-1].edited.connect(self.edited)
        self.names.addItem(listing.name if listing.model else f"{listing.name} (does not load)")

    def _show(self) -> None:
        for at, form in enumerate(self._forms):
            form.setVisible(at == self.names.currentIndex())
        error = self.listings[self.names.currentIndex()].error if self.listings else "No model is installed."
        self.summary.setText(self.model.card.title if self.model else error)
        self.card.setEnabled(bool(self.model))
        self.changed.emit()

    def _show_card(self) -> None:
        if self.model:
            show_sections(self, self.model.card.title, self.model.card.sections())

    def keep(self, folder: Path, name: str = "") -> LoadedModel:
        """Copy a trained model onto this computer's shelf, and choose it."""
        model = shelve(folder, model_shelf(), name or folder.resolve().name)
        if model.name not in (one.name for one in self.listings):
            self.add(Listing(model.name, model))
        self.names.setCurrentIndex([one.name for one in self.listings].index(model.name))
        return model

    def _choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Open a trained model's folder"):
            try:
                self.keep(Path(folder))
            except CystViewerError as error:
                self.summary.setText(str(error))
