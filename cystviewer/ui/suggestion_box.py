"""In the Masks tab: the button of a model that outlines by itself, what it said, and the verdict on it."""

from qtpy.QtWidgets import QWidget

from cystviewer.reports.results import likely_text
from cystviewer.ui.models_panel import ModelsPanel
from cystviewer.ui.review_actions import ReviewActions
from cystviewer.ui.segments import Segments
from cystviewer.ui.session import Session
from cystviewer.ui.widgets import ActionButton, button, caption, column, label, row


class SuggestionBox(QWidget):
    def __init__(self, session: Session, segments: Segments, review: ReviewActions, models: ModelsPanel) -> None:
        super().__init__()
        self._session, self._segments, self._models = session, segments, models
        self.run, self.text, self.verdict = button("", models.scan_field.trigger), label(wrap=True), QWidget()
        self.text.setToolTip("The Models tab has all types, with how often the model finds each")
        keys = row(ActionButton(review.accept), ActionButton(review.reject))
        column(keys, inside=self.verdict, margin=0)
        column(self.run, self.text, self.verdict, inside=self, margin=0)
        for signal in (segments.changed, session.work_changed, models.suited, models.scan_field.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        model, review, shown = self._models.chooser.model, self._session.review, self._session.shown
        outlines = bool(model and shown and model.model.finds == "segments" and model.takes(shown.image))
        self.run.setVisible(outlines and not (review and review.blind_to_models))
        self.run.setEnabled(self._models.scan_field.isEnabled())
        self.run.setText(caption(f"{model.card.title}  [F6]") if model else "")
        runs = [run for _, run in review.runs(shown.entry) if run.segments] if review and shown else []
        lines = [f"Likely {name}: {likely_text(finding)}" for run in runs for name, finding in run.findings.items()]
        self.text.setText("\n".join(lines))
        self.text.setVisible(bool(lines))
        self.verdict.setVisible(self._segments.waiting)
