"""The plugin contract. docs/plugins.md shows how to write a model."""

from cystviewer.core import Question
from cystviewer.models.card import Card, DataSource
from cystviewer.models.context import Context, Example, Lesion, Subject
from cystviewer.models.contract import (
    Compared,
    Compares,
    ComparisonJob,
    DemoCase,
    Derives,
    Inspection,
    Inspects,
    Job,
    Model,
    Prepares,
    ReportsPatients,
    Trained,
    TrainingJob,
    Trains,
)
from cystviewer.models.sections import BoxPlot, Correlations, Plot, Section
from cystviewer.models.settings import Settings

__all__ = [
    "BoxPlot",
    "Card",
    "Compared",
    "Compares",
    "ComparisonJob",
    "Context",
    "Correlations",
    "DataSource",
    "DemoCase",
    "Derives",
    "Example",
    "Inspection",
    "Inspects",
    "Job",
    "Lesion",
    "Model",
    "Plot",
    "Prepares",
    "Question",
    "ReportsPatients",
    "Section",
    "Settings",
    "Subject",
    "Trained",
    "TrainingJob",
    "Trains",
]
