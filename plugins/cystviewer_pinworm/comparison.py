"""`cystviewer compare pinworm`: the paper's study of classifiers on crops of eggs and artefacts."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn

from cystviewer.analysis import classification
from cystviewer.analysis.display import grey
from cystviewer.analysis.regions import resized
from cystviewer.core import CystViewerError, FileError, UsageError
from cystviewer.formats.atomic import write_atomically
from cystviewer.learning.loop import Schedule, fit
from cystviewer.learning.resuming import digest, once
from cystviewer.learning.splits import stratified_folds
from cystviewer.learning.weights import save_weights
from cystviewer.models import Card, Compared, ComparisonJob, Context, Plot, Section, Trained
from cystviewer.models.settings import chosen_methods
from cystviewer_pinworm import windows
from cystviewer_pinworm.looks import look_of
from cystviewer_pinworm.settings import ARCHITECTURES, ComparisonSettings

FOLDS, BATCH, MOST_CROPS = 5, 16, 50_000
CNN_RATE, PRETRAINED_RATE = 1e-3, 2e-4
_EGG = re.compile(r"(pinworm|enterobius|ev)[ _-]*(eggs?)?|eggs?|positive|class[ _-]*1|1", re.IGNORECASE)
FIGURES = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1", "auc": "AUC"}


def augmented(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One of the paper's twenty: four rotations of five variants."""
    variants = (
        lambda: crop,
        lambda: cv2.blur(crop, (5, 5)),
        lambda: cv2.GaussianBlur(crop, (5, 5), 0),
        lambda: (crop + rng.normal(0, 10, crop.shape)).clip(0, 255).astype(np.uint8),
        lambda: (crop - cv2.Laplacian(crop, cv2.CV_32F)).clip(0, 255).astype(np.uint8),
    )
    return np.ascontiguousarray(np.rot90(variants[rng.integers(len(variants))](), int(rng.integers(4))))


@dataclass(frozen=True)
class Study:
    crops: np.ndarray
    truth: np.ndarray
    groups: np.ndarray
    settings: ComparisonSettings
    folder: Path

    @cached_property
    def folds(self) -> np.ndarray:
        return stratified_folds(self.truth, self.groups, FOLDS, self.settings.seed)

    @cached_property
    def _digest(self) -> str:
        return digest(self.settings.model_dump(exclude={"methods"}), self.crops, self.truth, self.groups)

    def _name(self, method: str, fold: int) -> str:
        return f"{self._digest}-{method}-{fold}"

    def fitted(self, method: str, fold: int, context: Context) -> nn.Module:
        """On all but that fold. Eggs and artefacts are drawn equally often."""
        seed, known, name = self.settings.seed, np.flatnonzero(self.folds != fold), self._name(method, fold)
        torch.manual_seed(seed)
        network = windows.classifier(ARCHITECTURES[method], context if self.settings.pretrained else None)
        chances = 1 / np.bincount(self.truth[known])[self.truth[known]]

        def batch_at(step: int) -> tuple[np.ndarray, np.ndarray]:
            which = (rng := np.random.default_rng([seed, step])).choice(known, BATCH, p=chances / chances.sum())
            crops = [one if method == "cnn-plain" else augmented(one, rng) for one in self.crops[which]]
            return np.stack([windows.standardised(one) for one in crops]), self.truth[which]

        rate = PRETRAINED_RATE if self.settings.pretrained and ARCHITECTURES[method] != windows.CNN else CNN_RATE
        schedule = Schedule(math.ceil(self.settings.epochs * len(known) / BATCH), rate, seed, weight_decay=0)
        loss_of = partial(windows.window_loss, network.to(context.device), context.device)
        fit(network, batch_at, loss_of, schedule, self.folder / f"{name}.safetensors", name, context.progress)
        return network

    def tested(self, run: tuple[str, int], context: Context) -> list[float]:
        """The fold's probabilities of an egg. They are recorded, so a stopped comparison goes on."""
        path = self.folder / f"{self._name(*run)}.json"

        def chances() -> list[float]:
            network = self.fitted(*run, context.part(0, 1, f"{run[0]}, fold {run[1] + 1}"))
            return windows.egg_chances(network, list(self.crops[self.folds == run[1]]), context.part(1, 1)).tolist()

        found = once(path, chances)
        path.with_suffix(".safetensors").unlink(missing_ok=True)
        return list(found)


def _read(job: ComparisonJob[ComparisonSettings]) -> Study:
    crops, labels, groups = list[np.ndarray](), [], []
    for one in (
        example for _, source in job.data for example in source.examples() if "label" in example.truth.findings
    ):
        job.context.progress(0, f"reading {len(crops) + 1}")
        if len(crops) == MOST_CROPS:
            raise CystViewerError(f"There are more than {MOST_CROPS:,} crops, which is the limit.")
        try:
            crops.append(resized(grey(one.image), windows.SIDE, windows.SIDE))
            labels.append(str(one.truth.findings["label"].value))
            groups.append(one.group)
        except FileError as error:
            job.context.note(f"{error} It is left out.")
    named = job.settings.egg.casefold()
    truth = np.array([one.casefold() == named if named else bool(_EGG.fullmatch(one)) for one in labels], np.int64)
    if min(np.bincount(truth, minlength=2)) < FOLDS:
        raise CystViewerError(
            f"It needs a folder of eggs and one of artefacts, with at least {FOLDS} crops each. It found the classes: "
            f"{', '.join(dict.fromkeys(labels)) or 'none'}. Name the eggs' folder with --set egg=NAME."
        )
    if any(len(set(np.array(groups)[truth == one])) < FOLDS for one in (0, 1)):
        groups = list(map(str, range(len(groups))))
    return Study(np.array(crops), truth, np.unique(groups, return_inverse=True)[1], job.settings, job.checkpoints)


def _figures(chances: np.ndarray, study: Study) -> tuple[dict[str, float], list[list[int]]]:
    counts = classification.confusion(np.column_stack([1 - chances, chances]), study.truth)
    rates, right = classification.class_rates(counts), (chances > 0.5) == study.truth
    low, high = classification.share_interval(right, study.groups)
    shares = np.nan_to_num([right.mean(), *(rates[name][1] for name in ("precision", "sensitivity", "f1"))]).tolist()
    values = [*shares, classification.auc(chances, study.truth == 1)]
    return dict(zip(FIGURES, values, strict=True)) | {"accuracy_low": low, "accuracy_high": high}, counts.tolist()


def compare(job: ComparisonJob[ComparisonSettings], folder: Path, values: Mapping[str, Any], parent: Card) -> Compared:
    """The winner's folder has the dense network of the model in `folder`, and the best classifier as its window."""
    methods = chosen_methods(job.settings.methods, list(ARCHITECTURES)) or list(ARCHITECTURES)
    if not look_of(values).is_egg:
        raise UsageError("This detector was taught other objects than eggs. Compare from the model pinworm.")
    study, runs = _read(job), [(method, fold) for method in methods for fold in range(FOLDS)]
    chances, share = {method: np.zeros(len(study.truth)) for method in methods}, len(runs) / (len(runs) + 1)
    for (method, fold), found in zip(runs, job.context.part(0, share).each(study.tested, runs), strict=True):
        chances[method][study.folds == fold] = found
    judged = {method: _figures(one, study) for method, one in chances.items()}
    methods.sort(key=lambda method: (-judged[method][0]["f1"], -judged[method][0]["auc"]))
    rows: list[dict[str, Any]] = [
        {"rank": rank, "method": method} | judged[method][0] for rank, method in enumerate(methods, 1)
    ]
    table = [(*list(row.values())[:7], "{accuracy_low:.3f} to {accuracy_high:.3f}".format(**row)) for row in rows]
    by_slide = len(set(study.groups)) < len(study.groups)
    text = f"Five-fold cross-validation on {study.truth.sum():,} eggs and {(1 - study.truth).sum():,} artefacts, "
    text += (
        "by slide." if by_slide else "by crop. Crops of one slide may be on both sides, so the figures may be too high."
    )
    ranking = Section(
        "Ranking by F1", text, [("Rank", "Method", *FIGURES.values(), "95% interval of accuracy"), *table]
    )
    lines = {method: classification.roc(chances[method], study.truth == 1) for method in methods}
    sections = [ranking, Section("ROC", plots=[Plot("1 - specificity", "Sensitivity", lines, True)])]
    for method in methods:
        (clear, false), (missed, found_eggs) = judged[method][1]
        matrix: list[Any] = [
            ("", "Called egg", "Called artefact"),
            ("Egg", found_eggs, missed),
            ("Artefact", false, clear),
        ]
        sections.append(Section(method, table=matrix))
    winner = study.fitted(methods[0], -1, job.context.part(share, 1, "fitting the winner"))
    version = save_weights(winner, job.out / "winner/windows.safetensors")
    write_atomically(job.out / "winner/dense.safetensors", (folder / "dense.safetensors").read_bytes())
    card = Card(
        title=f"Pinworm egg detector with a {methods[0]} window",
        summary=f"With method=windows it slides the best of {len(methods)} classifiers, trained on all the crops. "
        f"Its dense method is that of '{parent.title}' (version {parent.version}).",
        version=version,
        data=parent.data,
        command="cystviewer compare pinworm DATA --out DIR",
        figures=(ranking,),
        limits=("The figures are of crops, and of the best of several methods. Score it on whole fields too.",),
    )
    own = {
        "window_network": ARCHITECTURES[methods[0]],
        "thresholds": values["thresholds"] | {"windows": windows.PAPER_THRESHOLD},
    }
    return Compared(rows, sections, {"winner": Trained(card, judged[methods[0]][0], dict(values) | own)})
