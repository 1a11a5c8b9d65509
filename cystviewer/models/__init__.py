"""The plugin contract. docs/plugins.md shows how to write a model."""

from cystviewer.core import Question
from cystviewer.models.card import Card, DataSource
from cystviewer.models.context import Context, Example
from cystviewer.models.contract import (
    Compared,
    Compares,
    ComparisonJob,
    DemoCase,
    Derives,
    Job,
    Model,
    Prepares,
    Trained,
    TrainingJob,
    Trains,
)
from cystviewer.models.sections import Plot, Section
from cystviewer.models.settings import Settings

__all__ = [
    "Card",
    "Compared",
    "Compares",
    "ComparisonJob",
    "Context",
    "DataSource",
    "DemoCase",
    "Derives",
    "Example",
    "Job",
    "Model",
    "Plot",
    "Prepares",
    "Question",
    "Section",
    "Settings",
    "Trained",
    "TrainingJob",
    "Trains",
]
