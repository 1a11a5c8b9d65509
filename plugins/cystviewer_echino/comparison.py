"""`cystviewer compare echino`: several methods on one data set for each modality."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cystviewer.core import UsageError
from cystviewer.models import Compared, ComparisonJob, Section
from cystviewer.models.settings import chosen_methods
from cystviewer_echino import scoring
from cystviewer_echino.data import read_cases
from cystviewer_echino.fitting.bench import Method
from cystviewer_echino.fitting.fitter import Fitter
from cystviewer_echino.settings import METHODS, TEN, VIT_DFG, ComparisonSettings
from cystviewer_echino.training import TITLES, backbones_of, finished
from cystviewer_echino.validation import HOLD_OUT, Validated, validate


def _methods(settings: ComparisonSettings) -> Iterator[Method]:
    """`vit-dfg` stands for the second paper's table: each backbone alone and all with INCA, under both classifiers."""
    for name in chosen_methods(settings.methods, METHODS) or TEN:
        if name != VIT_DFG:
            yield Method(name)
            continue
        backbones = backbones_of(settings)
        for classifier in ("1nn", "mlp"):
            yield from (Method(name, (one,), classifier, selects=False) for one in backbones)
            yield Method(name, backbones, classifier)


def compare(job: ComparisonJob[ComparisonSettings]) -> Compared:
    settings, context, count = job.settings, job.context, len(job.data)
    methods, modalities = list(_methods(settings)), re.findall(r"[^,\s]+", settings.modality) or [""] * count
    if len(modalities) != count:
        raise UsageError(f"modality names {len(modalities)}, and there are {count} data sets.")
    fitters = {}
    for at, ((path, source), modality) in enumerate(zip(job.data, modalities, strict=True), 1):
        cases = read_cases(path, source.part(0, 0), settings, modality)
        name = cases.modality if cases.modality and cases.modality not in fitters else f"set {at}"
        fitters[name] = Fitter(cases, settings, job.checkpoints)
    results = {
        name: validate(fitter, methods, context.part(0.85 * at / count, 0.85 * (at + 1) / count))
        for at, (name, fitter) in enumerate(fitters.items())
    }
    scores = np.array([scoring.weighted_scores([one.metrics for one in found]) for found in results.values()])
    order, rows, models = np.argsort(-scores.mean(axis=0), kind="stable").tolist(), [], {}
    for rank, at in enumerate(order, 1):
        row: dict[str, Any] = {"rank": rank, "method": methods[at].title, "score": float(scores[:, at].mean())}
        for (name, found), score in zip(results.items(), scores[:, at].tolist(), strict=True):
            own = {"score": score} | found[at].metrics
            row |= {f"{name} {key}" if count > 1 else key: value for key, value in own.items()}
        rows.append(row)
    for at, (name, fitter) in enumerate(fitters.items()):
        folder = "winner" if count == 1 else f"winner {name}"
        part = context.part(0.85 + 0.15 * at / count, 0.85 + 0.15 * (at + 1) / count, "fitting the winner")
        models[folder] = finished(fitter, methods[order[0]], results[name][order[0]], job.out / folder, part, "compare")
    table = [
        (rank, methods[at].title, float(scores[:, at].mean()), *scores[:, at].tolist())
        for rank, at in enumerate(order, 1)
    ]
    text = (
        "A score weighs nine metrics, each scaled from 0 for the worst method here to 1 for the best. So it ranks "
        f"these methods, and is no accuracy. The first has learned from all cases, and is in: {', '.join(models)}."
    )
    sections = [Section("Ranking", text, [("Rank", "Method", "Score", *results), *table])]
    for name, found in results.items():
        sections += _sections(name, {methods[at].title: found[at] for at in order})
    return Compared(rows, sections, models)


def _sections(name: str, found: dict[str, Validated]) -> Iterator[Section]:
    first = next(iter(found.values()))
    cases, both = first.cases, HOLD_OUT in first.tests and len(first.tests) > 1
    others = [key for key in TITLES if key != "accuracy"] + ["hold_out_accuracy"] * both
    rows: list[Any] = [
        (title, one.with_interval("accuracy"), *(one.metrics[key] for key in others)) for title, one in found.items()
    ]
    header = ("Method", "Accuracy (95% interval)", *(TITLES.get(key, "Hold-out accuracy") for key in others))
    text = cases.caveat or f"{len(cases.truth):,} pictures of {cases.patients:,} patients, each kept on one side."
    yield Section(f"{name}: the nine metrics", text, [header, *rows], new_page=True)
    folds = {title: [value for key, value in one.accuracies.items() if key != HOLD_OUT] for title, one in found.items()}
    if len(found) > 1 and list(first.tests) != [HOLD_OUT]:
        chance = scoring.anova(list(folds.values()))
        text = (
            "The accuracies do not vary among the folds."
            if chance is None
            else f"One-way ANOVA gives p = {chance:.2g}."
        )
        text += " Folds share training cases, so all these p-values are too small."
        header = ("Method", "Against", "Difference", "Paired t-test p", "With Holm's correction")
        yield Section(f"{name}: do the folds' accuracies differ?", text, [header, *scoring.paired_tests(folds)])
    for title, one in found.items():
        yield replace(one.classes_section(f"{name}: {title}"), plots=one.plots())
