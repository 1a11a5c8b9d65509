"""`cystviewer compare ovarian`: each method with and without GTF, on the same test patients."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from cystviewer.learning.resuming import digest, once
from cystviewer.models import Compared, ComparisonJob, Context, Section
from cystviewer.models.settings import chosen_methods
from cystviewer_ovarian import evaluation
from cystviewer_ovarian.data import Data, split
from cystviewer_ovarian.fitting import Plan, fitted
from cystviewer_ovarian.peers import classical
from cystviewer_ovarian.pipeline import Pipeline
from cystviewer_ovarian.settings import SHIPPED, ComparisonSettings

NAMES = {
    "watershed": "Watershed",
    "kmeans": "k-means",
    "threshold": "Adaptive threshold",
    "unet": "U-Net",
    "pspnet": "PSPNet",
    "deeplabv3plus": "DeepLabv3+",
    "scratch": "AdaResU-Net from scratch",
    "shipped": "This model",
}
CLASSICAL = ("watershed", "kmeans", "threshold")
RATE, BATCH = 0.003, 8


def compare(
    job: ComparisonJob[ComparisonSettings], known: Sequence[str], folder: Path, values: Mapping[str, Any]
) -> Compared:
    settings, context = job.settings, job.context
    methods = chosen_methods(settings.methods, known) or known
    examples = (example for _, source in job.data for example in source.examples())
    data = split(examples, settings.seed, settings.test_fold, context.part(0, 0.02))
    plans = [Plan(one, RATE, BATCH, settings.epochs, settings.seed, gtf) for one in methods for gtf in (False, True)]
    rows = list(
        context.each(partial(_row, data, job.checkpoints, None if folder == SHIPPED else folder, dict(values)), plans)
    )
    rows.sort(key=lambda row: -row["dice"])
    table = [
        (row["method"], "yes" if row["gtf"] else "no", *(row[name] for name in evaluation.TITLES), row["training"])
        for row in rows
    ]
    text = (
        f"On {len(data.test)} test images, after training on {len(data.training)} of other patients. Dice and IoU are "
        "means over the images; the other figures count all pixels together, so F1 is the pooled Dice.\n"
        "This model is not trained anew. Without GTF it gets the plain image in place of the filtered one. Its figures "
        "are too good if it learned from these test images."
    )
    return Compared(
        rows, [Section("Ranking", text, [("Method", "GTF", *evaluation.TITLES.values(), "Training"), *table])]
    )


def _row(
    data: Data, checkpoints: Path, folder: Path | None, values: Mapping[str, Any], plan: Plan, context: Context
) -> dict[str, Any]:
    """It is recorded, so a stopped comparison goes on."""
    path, name = checkpoints / digest(plan, data.digest), NAMES[plan.architecture]
    part = context.part(0, 1, name + " with GTF" * plan.gtf)
    work = partial(_measured, plan, data, path.with_suffix(".safetensors"), folder, values, part)
    return {"method": name, "gtf": plan.gtf} | once(path.with_suffix(".json"), work)


def _measured(
    plan: Plan, data: Data, checkpoint: Path, folder: Path | None, values: Mapping[str, Any], context: Context
) -> dict[str, Any]:
    if plan.architecture in CLASSICAL:
        context.progress(0)
        masks, budget = [classical(plan.architecture, case.marked, plan.gtf) for case in data.test], "none"
    else:
        if plan.architecture == "shipped":
            network, side, budget = (
                Pipeline(folder or SHIPPED, values).network.to(context.device),
                values["side"],
                "see its card",
            )
        else:
            start = time.process_time()
            network, _ = fitted(plan, data.training, (), checkpoint, context.part(0, 0.9))
            side, budget = plan.sides[1], f"{plan.epochs:g} epochs, {(time.process_time() - start) / 60:.1f} CPU min"
        found = evaluation.readings(
            network, data.test, side, context.part(0.9, 1), lambda case: case.marked[..., [0, int(plan.gtf)]]
        )
        masks = evaluation.masks_of(found)
    return evaluation.outline_figures(evaluation.counts(masks, data.test)) | {"training": budget}
