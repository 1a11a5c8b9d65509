"""`cystviewer train echino`: validate a method, then fit it on every case."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from cystviewer.analysis import classification
from cystviewer.formats.atomic import write_atomically
from cystviewer.learning import dino
from cystviewer.learning.trunks import check_backbone
from cystviewer.learning.weights import save_weights
from cystviewer.models import Card, Context, DataSource, Section, Trained, TrainingJob
from cystviewer.models.settings import listed
from cystviewer_echino.data import read_cases
from cystviewer_echino.fitting.bench import Method, Split
from cystviewer_echino.fitting.fitter import Fitter
from cystviewer_echino.networks import CNN, FNN
from cystviewer_echino.ridge import familiar_within
from cystviewer_echino.scoring import WEIGHTS
from cystviewer_echino.settings import PATCHES, VIT_DFG, LearningSettings, TrainingSettings
from cystviewer_echino.stager import KNOWN, NETWORK
from cystviewer_echino.validation import HOLD_OUT, Validated, validate

MOST_KNOWN = 1500
TITLES = {name: name.replace("_", " ").capitalize() for name in WEIGHTS} | {
    "auc": "AUC",
    "f1": "F1",
    "weighted_f1": "Weighted F1",
}


def backbones_of(settings: LearningSettings) -> tuple[str, ...]:
    names = tuple(listed(settings.backbones) or [""])
    for name in set(names) - {CNN, FNN}:
        check_backbone(name)
    return names


def train(job: TrainingJob[TrainingSettings]) -> Trained:
    settings, context = job.settings, job.context
    method = (
        Method(VIT_DFG, backbones_of(settings), settings.classifier)
        if settings.method == VIT_DFG
        else Method(settings.method)
    )
    fitter = Fitter(read_cases(job.data, context.part(0, 0), settings, settings.modality), settings, job.checkpoints)
    share = 0.95 if method.name == PATCHES else 0.8
    (validated,) = validate(fitter, [method], context.part(0, share))
    return finished(fitter, method, validated, job.out, context.part(share, 1, "fitting on all"), "train")


def finished(
    fitter: Fitter, method: Method, validated: Validated, out: Path, context: Context, command: str
) -> Trained:
    """Writes the weights into `out`."""
    cases, nothing = fitter.cases, np.zeros(0, int)
    fitted = fitter.fit(method, Split("all", np.arange(len(cases.truth)), nothing, nothing), context)
    kept = np.random.default_rng(0).permutation(len(cases.truth))[:MOST_KNOWN]
    gists = (own := fitted.gists()[kept]) / (np.linalg.norm(own, axis=1, keepdims=True) + 1e-9)
    version = save_weights(fitted.stager, out / NETWORK)
    write_atomically(out / KNOWN, save({"gists": np.ascontiguousarray(gists, np.float16)}))
    temperature = classification.best_temperature(validated.pooled[1], validated.truth)
    values = fitted.shape | {
        "classes": cases.classes,
        "modality": cases.modality,
        "close_ups": cases.close_ups,
        "temperature": temperature,
        "threshold": _least_probability(classification.softmax(validated.pooled[1], temperature), validated.truth),
        "familiar_within": familiar_within(gists, cases.groups[kept]),
    }
    trunks = [one for one in fitted.shape.get("backbones", ()) if fitter.settings.pretrained and one not in (CNN, FNN)]
    sources = [DataSource(name=one, credit="timm", terms=f"See huggingface.co/timm/{one}") for one in trunks]
    sources += [dino.CREDIT] * (method.name == PATCHES)
    seen = "close-ups of outlined cysts" if cases.close_ups else "whole slices"
    limits = [
        cases.caveat,
        "The figures are of the best of several methods on the same patients, and so are a little high."
        * (command == "compare"),
        "It knows these classes alone, and does not say whether there is a cyst.",
        "It was measured on single pictures, and not on whole series.",
    ]
    card = Card(
        title=f"Trained stager ({method.title})",
        summary=f"Tells {', '.join(cases.classes)} apart. It learned from {len(cases.truth):,} {seen}"
        + ("." if cases.caveat else f" of {cases.patients:,} patients."),
        version=version,
        data=tuple(sources),
        command=fitter.settings.as_command(f"{command} echino"),
        figures=(_figures(validated), validated.classes_section("Each class")),
        limits=tuple(filter(None, limits)),
    )
    return Trained(card, validated.metrics, values, [Section("Curves", plots=validated.plots())])


def _least_probability(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """Under it, the validation cases were more often wrong than right, by the widest margin."""
    order = np.argsort(top := probabilities.max(axis=1))
    lost = np.where(probabilities.argmax(axis=1) == truth, -1, 1)[order].cumsum()
    return float(top[order][lost.argmax()]) if lost.max() > 0 else 0.0


def _figures(validated: Validated) -> Section:
    metrics, folds = validated.metrics, list(validated.tests) != [HOLD_OUT]
    rows = [
        (title, validated.with_interval(name) if f"{name}_low" in metrics else metrics[name])
        for name, title in TITLES.items()
    ]
    rows += (
        [("Accuracy on the hold-out", metrics["hold_out_accuracy"])] if folds and HOLD_OUT in validated.tests else []
    )
    how = "Five-fold cross-validation by patient" if folds else "A hold-out of a seventh of the patients"
    text = f"{how}; the model then learned from all. The 95% intervals come from resampling patients."
    return Section(
        "On patients that it had not seen", f"{text}\n{validated.cases.caveat}".strip(), [("Figure", "Value"), *rows]
    )
