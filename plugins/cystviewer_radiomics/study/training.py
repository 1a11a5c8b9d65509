"""`cystviewer train radiomics` and `compare radiomics`."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from cystviewer.core import UsageError
from cystviewer.models import Card, Compared, ComparisonJob, Context, Trained, TrainingJob
from cystviewer_radiomics.meanings import meaning
from cystviewer_radiomics.settings import BEST, StudySettings
from cystviewer_radiomics.signature import Signature
from cystviewer_radiomics.study import report
from cystviewer_radiomics.study.classifiers import TITLES
from cystviewer_radiomics.study.clinical import groups_section
from cystviewer_radiomics.study.cohort import cohort_of
from cystviewer_radiomics.study.sources import read_columns
from cystviewer_radiomics.study.validation import Validated, validate


def _studied(data: Path, settings: StudySettings, context: Context) -> Validated:
    cohort = cohort_of(read_columns(data, settings, context.part(0, 0.4)), settings, context.note)
    return validate(cohort, settings, context.part(0.4, 1))


def train(job: TrainingJob[StudySettings]) -> Trained:
    return _trained(_studied(job.data, job.settings, job.context), job.settings, job.context)


def compare(job: ComparisonJob[StudySettings]) -> Compared:
    """The winner is the classifier that the inner folds choose, so that its nested figures hold."""
    if len(job.data) != 1:
        raise UsageError("The radiomics study takes one cohort at a time.")
    ((data, context),) = job.data
    validated = _studied(data, job.settings, context)
    trained, rows = _trained(validated, job.settings, context), list[dict[str, Any]]()
    for rank, name in enumerate(sorted(TITLES, key=lambda one: -validated.nested[one].values["auc"]), 1):
        others = {
            "non_nested_auc": validated.final.tuned[name][1],
            "hold_out_auc": validated.hold_out[name].values["auc"],
        }
        rows.append({"rank": rank, "method": name} | validated.nested[name].metrics | others)
    about = [one for one in trained.card.sections() if one.title != "Made by"]
    return Compared(rows, [*about, *trained.sections], {"winner": trained})


def _trained(validated: Validated, settings: StudySettings, context: Context) -> Trained:
    cohort, final, metrics = validated.cohort, validated.final, validated.nested[BEST].metrics
    screened, rule = final.screened, final.rules[final.best]
    names = [cohort.names[at] for at in screened.columns]
    scaled = screened.scaled(cohort.values[:, screened.columns])
    chance = "It is not shown to beat chance." * ((metrics["auc_low"] or 0) <= 0.5)
    signature = Signature(
        label=cohort.label,
        classes=cohort.classes,
        features=names,
        mean=screened.mean.tolist(),
        sd=screened.sd.tolist(),
        median=screened.median.tolist(),
        lowest=scaled.min(axis=0).tolist(),
        highest=scaled.max(axis=0).tolist(),
        kind=rule.kind,
        numbers={name: one.tolist() for name, one in rule.numbers.items()},
        slope=rule.slope,
        shift=rule.shift,
        threshold=final.threshold,
        worth=f"Its nested AUC is {report.with_interval(validated.nested[BEST], 'auc')}. {chance}".strip(),
        **cohort.extraction | ({} if all(map(meaning, names)) else {"parameters": None}),
    )
    values, (groups, confounded) = signature.model_dump(mode="json"), groups_section(cohort)
    limits = [one for one in (chance, confounded, cohort.caveat, signature.obstacle) if one]
    for one in limits:
        context.note(one)
    card = Card(
        title=f"Radiomics signature for {cohort.label}",
        summary=f"Tells '{cohort.classes[1]}' from '{cohort.classes[0]}' by {len(names)} of {len(cohort.names):,} "
        f"features. Its classifier is {TITLES[final.best]}, and it learned from {len(cohort.truth):,} lesions of "
        f"{cohort.patients:,} patients.",
        version=hashlib.sha256(json.dumps(values).encode()).hexdigest()[:8],
        command=settings.model_copy(update={"parameters": Path(settings.parameters).name}).as_command(
            "train radiomics"
        ),
        figures=(report.nested_section(validated),),
        limits=(
            *limits,
            "It was validated within one cohort. Another scanner, protocol or way of outlining needs its own test.",
        ),
    )
    more = {"non_nested_auc": final.tuned[final.best][1], "hold_out_auc": validated.hold_out[BEST].values["auc"]}
    return Trained(
        card,
        metrics | more,
        values,
        [replace(groups, text=f"{groups.text}\n{confounded}".strip()), *report.sections(validated)],
    )
