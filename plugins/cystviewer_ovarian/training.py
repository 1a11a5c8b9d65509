"""`cystviewer train ovarian`: fit, calibrate, measure, and write the card."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from cystviewer.analysis import classification
from cystviewer.learning import dino
from cystviewer.learning.loop import loss_curve
from cystviewer.learning.weights import load_weights, save_weights
from cystviewer.models import Card, Context, DataSource, Section, Trained, TrainingJob
from cystviewer_ovarian import evaluation
from cystviewer_ovarian.data import Data, split
from cystviewer_ovarian.fitting import Plan, Start, fitted
from cystviewer_ovarian.settings import SHIPPED, TrainingSettings
from cystviewer_ovarian.tuning import tuned

RECIPES = {"laptop": (0.0006, 8, 2.0), "shipped": (0.002, 8, 22.0), "scratch": (0.003, 8, 30.0)}
"""The learning rate, batch size and epochs."""
FEWEST_PICTURES = 500
"""The laptop recipe gives a small study more epochs, so that the network sees this many."""
MMOTU = DataSource(
    name="MMOTU OTU_2d",
    credit="Zhao et al., 2022 (arXiv:2207.06799); outlined and classed by experts of Beijing Shijitan Hospital",
    terms="Not stated",
)


def _plan(settings: TrainingSettings, data: Data, architecture: str) -> Plan:
    rate, size, epochs = RECIPES[settings.recipe]
    if settings.recipe == "laptop":
        epochs = round(min(30, max(epochs, FEWEST_PICTURES / len(data.training))), 1)
    architecture = {"shipped": "pretrained", "scratch": "scratch"}.get(settings.recipe, architecture)
    return Plan(
        architecture,
        settings.learning_rate or rate,
        settings.batch_size or size,
        settings.epochs or epochs,
        settings.seed,
    )


def train(job: TrainingJob[TrainingSettings], folder: Path, values: Mapping[str, Any]) -> Trained:
    """`folder` and `values` are those of the model that the laptop recipe starts from."""
    settings, context = job.settings, job.context
    data = split(context.examples(), settings.seed, settings.test_fold, context.part(0, 0.02))
    plan, classes, sections = _plan(settings, data, values["architecture"]), data.classes, []
    start = (
        Start(None if folder == SHIPPED else folder / "network.safetensors", values["classes"])
        if settings.recipe == "laptop"
        else None
    )

    if settings.tune:
        plan, search = tuned(
            plan, partial(_tuning_dice, data, start), settings.tune_minutes, job.checkpoints, context.part(0.02, 0.5)
        )
        sections.append(search)
    fitting = context.part(0.5 if settings.tune else 0.02, 0.9, "fitting")
    network, losses = fitted(plan, data.training, classes, job.checkpoints / "network.safetensors", fitting, start)
    version = save_weights(network, weights := job.out / "network.safetensors", compact=True)
    load_weights(network, weights)  # what is measured is what is stored
    metrics, learned, figures = _measured(network, plan, data, context.part(0.9, 1, "measuring"))
    patients = [len({case.group for case in side}) for side in (data.training, data.test)]
    from_mmotu = settings.recipe == "shipped" or (settings.recipe == "laptop" and values["from_mmotu"])
    card = Card(
        title="Ovarian cyst segmenter",
        summary="Outlines the lesion, or the normal ovary, on a 2D ultrasound"
        + (f", and ranks {len(classes)} types. " if classes else ". ")
        + f"It learned from {len(data.training):,} images of {patients[0]} patients, "
        f"in {plan.epochs:g} epochs "
        f"of batches of {plan.batch_size}, at a learning rate of {plan.learning_rate:g}. "
        f"It was measured on {len(data.test)} images of {patients[1]} others.",
        version=version,
        data=(MMOTU,) * from_mmotu + (dino.CREDIT,) * (plan.architecture == "pretrained"),
        command=settings.as_command("train ovarian"),
        figures=figures,
        limits=_limits(settings.recipe, from_mmotu),
    )
    learned |= {"architecture": plan.architecture, "side": plan.sides[1], "classes": classes, "from_mmotu": from_mmotu}
    return Trained(card, metrics, learned, [*sections, Section("Training", plots=[loss_curve("Loss", losses)])])


def _tuning_dice(data: Data, start: Start | None, trial: Plan, checkpoint: Path, context: Context) -> float:
    network, _ = fitted(trial, data.training, data.classes, checkpoint, context, start)
    found = evaluation.readings(network, data.tuning, trial.sides[1], context.part(1, 1))
    return evaluation.outline_figures(evaluation.counts(evaluation.masks_of(found), data.tuning))["dice"]


def _measured(
    network: nn.Module, plan: Plan, data: Data, context: Context
) -> tuple[dict[str, float | None], dict[str, Any], tuple[Section, ...]]:
    """The figures, what the model keeps of them, and their tables."""
    side, classes = plan.sides[1], data.classes
    found = evaluation.readings(network, data.test, side, context.part(0, 0.4))
    cleaned = evaluation.readings(network, data.test, side, context.part(0.4, 0.8), lambda case: case.cleaned)
    table, table_cleaned = (evaluation.counts(evaluation.masks_of(one), data.test) for one in (found, cleaned))
    metrics: dict[str, Any] = evaluation.outline_figures(table) | {
        "dice_without_calipers": float(evaluation.dices(table_cleaned).mean())
    }
    titles = {
        "pooled_iou": "IoU, all overlaps over all unions",
        "iou": "IoU, mean of the images",
        "dice": "Dice, mean of the images",
    }
    titles["dice_without_calipers"] = "The same with calipers and notes painted out"
    if len(found) >= 8:
        by_confidence = evaluation.dices(table)[np.argsort([one.confidence for one in found])]
        quarters = np.array_split(by_confidence, 4)
        metrics |= {"dice_least_sure": float(quarters[0].mean()), "dice_surest": float(quarters[-1].mean())}
        titles |= {
            "dice_least_sure": "Dice of the least confident quarter",
            "dice_surest": "Dice of the most confident quarter",
        }
    learned: dict[str, Any] = {"temperature": 1.0, "sensitivity": {}}
    sections: list[Section] = []
    if classes:
        tuning = evaluation.readings(network, data.tuning, side, context.part(0.8, 1))
        learned["temperature"] = classification.best_temperature(*evaluation.typed(tuning, data.tuning, classes))
        logits, truth = evaluation.typed(found, data.test, classes)
        if len(truth):
            probabilities = classification.softmax(logits, learned["temperature"])
            metrics |= evaluation.type_figures(probabilities, truth, sum(bool(case.label) for case in data.test))
            titles |= {
                "accuracy": "Type accuracy",
                "auc": "Type AUC, mean of the classes",
                "calibration_error": "Calibration error",
            }
            confusion = classification.confusion(probabilities, truth).tolist()
            learned["sensitivity"] = {name: [confusion[at][at], sum(confusion[at])] for at, name in enumerate(classes)}
            rows = [(f"{at} {name}", *row) for at, (name, row) in enumerate(zip(classes, confusion, strict=True), 1)]
            sections.append(
                Section(
                    "Types on the test images",
                    "True types are down, and named ones across.",
                    [("", *range(1, len(classes) + 1)), *rows],
                )
            )
    summary = Section(
        "On the test images", table=[("Figure", "Value"), *((title, metrics[name]) for name, title in titles.items())]
    )
    return metrics, learned, (summary, *sections)


def _limits(recipe: str, from_mmotu: bool) -> tuple[str, ...]:
    limits = ["It always gives one outline, even where no ovary shows. It does not say whether a lesion is harmful."]
    if from_mmotu:
        limits += [
            "MMOTU is from one hospital. Its patients are inferred, so some may be on both sides of the split.",
            "Its one malignant type has 44 images of about seven patients. Its probability is no risk of cancer.",
        ]
    if recipe == "laptop":
        limits.append("Its figures are too good if the model that it started from had learned from its test images.")
    return tuple(limits)
