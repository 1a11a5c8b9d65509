"""The study's tables and plots."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np

from cystviewer.analysis.classification import roc
from cystviewer.models import BoxPlot, Correlations, Plot, Section
from cystviewer_radiomics.meanings import meaning
from cystviewer_radiomics.settings import BEST
from cystviewer_radiomics.study.classifiers import GRIDS, TITLES
from cystviewer_radiomics.study.clinical import p_text
from cystviewer_radiomics.study.fitting import INNER_FOLDS, PENALTIES
from cystviewer_radiomics.study.screening import differences
from cystviewer_radiomics.study.validation import METRICS, OUTER_FOLDS, Answers, Validated

NAMES = {BEST: "The signature"} | TITLES
HEADS = ("AUC", "Accuracy", "Sensitivity", "Specificity", "PPV", "NPV")
MOST_DRAWN, BANDS = 20, 5


def with_interval(answers: Answers, name: str) -> str:
    values = [answers.metrics[name + end] for end in ("", "_low", "_high")]
    return "–" if None in values else "{:.2f} ({:.2f}–{:.2f})".format(*cast("list[float]", values))


def _table(found: Mapping[str, Answers]) -> list[tuple[str, ...]]:
    return [
        ("", *HEADS),
        *(
            (NAMES[name], *(with_interval(one, key).replace(" ", "\n") for key in METRICS))
            for name, one in found.items()
        ),
    ]


def nested_section(validated: Validated) -> Section:
    """For the card."""
    own, positive = validated.nested[BEST], validated.cohort.classes[1]
    text = (
        f"Nested cross-validation by patient: {INNER_FOLDS} folds inside {OUTER_FOLDS}, averaged over "
        f"{validated.repeats} shuffles. Every step and choice is made anew inside each fold. The figures are for "
        f"each lesion, with '{positive}' as positive. Their 95% intervals come from resampling patients."
    )
    rows = [(head, with_interval(own, key)) for head, key in zip(HEADS, METRICS, strict=True)]
    return Section("On patients that it had not seen", text, [("Figure", "Value"), *rows])


def sections(validated: Validated) -> Iterator[Section]:
    final, nested, five = validated.final, validated.nested, list(TITLES)
    text = "Quote the signature's row, which includes the choice among the five. The best of the others flatters."
    yield Section("The five classifiers, nested", text, _table(nested), _curves(nested), new_page=True)
    text = "The table is of the test side, whose few patients make the intervals wide."
    plots = [_roc(validated.seen, "Training side"), _roc(validated.hold_out, "Test side")]
    yield Section("The 7:3 hold-out", text, _table(validated.hold_out), plots)
    rows: list[Any] = [
        (
            TITLES[name],
            f"{GRIDS[name][0]} = {final.tuned[name][0]:g}",
            nested[name].values["auc"],
            final.tuned[name][1],
            *(side[name].values["auc"] for side in (validated.hold_out, validated.seen)),
        )
        for name in five
    ]
    text = "The non-nested AUC is from the folds that also chose the penalty and the value, so it tends to be high."
    header = ("AUC", "Tuned on all", "Nested", "Non-nested", "Hold-out, test side", "Hold-out, training side")
    yield Section("Nested beside non-nested", text, [header, *rows])
    yield from _features(validated)


def _roc(found: Mapping[str, Answers], title: str) -> Plot:
    lines = {
        f"{TITLES[name]} {one.values['auc']:.2f}": roc(
            one.probabilities.ravel(), np.tile(one.truth == 1, len(one.calls))
        )
        for name, one in found.items()
        if name != BEST
    }
    return Plot(
        "1 - specificity", "Sensitivity", lines, True, f"ROC: {title.lower()}", guides={"Chance": ([0, 1], [0, 1])}
    )


def net_benefit(probabilities: np.ndarray, truth: np.ndarray, thresholds: np.ndarray) -> list[float]:
    """Of acting on each lesion above a threshold (Vickers and Elkin, 2006)."""
    return [float(np.mean((probabilities >= one) * np.where(truth, 1, -one / (1 - one)))) for one in thresholds]


def _curves(nested: Mapping[str, Answers]) -> list[Plot]:
    truth, steps = np.tile(nested[BEST].truth, len(nested[BEST].calls)), np.linspace(0.01, 0.99, 99)
    each = {title: nested[name].probabilities.ravel() for name, title in TITLES.items()}
    bands = {title: np.array_split(np.argsort(one), BANDS) for title, one in each.items()}
    observed = {
        title: ([each[title][band].mean() for band in own], [truth[band].mean() for band in own])
        for title, own in bands.items()
    }
    benefits = {title: (steps.tolist(), net_benefit(one, truth, steps)) for title, one in each.items()}
    guides: dict[str, Any] = {
        "Act on all": (steps.tolist(), net_benefit(np.ones(len(truth)), truth, steps)),
        "On none": ([0, 1], [0, 0]),
    }
    diagonal, limits = {"Perfect": ([0, 1], [0, 1])}, (-0.15 * truth.mean(), 1.1 * truth.mean())
    return [
        _roc(nested, "Nested"),
        Plot("Predicted probability", "Share that is positive", observed, True, "Calibration", "points", diagonal),
        Plot("Threshold probability", "Net benefit", benefits, False, "Decision curve", "lines", guides, limits),
    ]


def _features(validated: Validated) -> Iterator[Section]:
    final, cohort = validated.final, validated.cohort
    path, step, across = final.path, int(final.errors.argmin()), np.log10(PENALTIES).tolist()
    lines = {str(at): (across, one.tolist()) for at, one in enumerate(path.coefficients) if one.any()}
    label = "log₁₀ of the penalty, as a share of the largest"

    def chosen(values: np.ndarray) -> dict[str, tuple[list[float], list[float]]]:
        return {"Chosen": ([across[step]] * 2, [values.min(), values.max()])}

    plots = [
        Plot(label, "Coefficient", lines, title="LASSO path", guides=chosen(path.coefficients), legend=False),
        Plot(
            label,
            "Mean squared error",
            {"": (across, final.errors.tolist())},
            False,
            "LASSO in the inner folds",
            "points",
            chosen(final.errors),
            legend=False,
        ),
    ]
    counts: list[Any] = [("Step", "Features left"), *path.screened.counts.items(), ("LASSO", len(final.kept))]
    yield Section("Choosing the features", "On all lesions, for the final signature.", counts, plots, new_page=True)
    order = np.argsort(-np.abs(weights := path.coefficients[final.kept, step]), kind="stable")
    screened = final.screened.only(order)
    names, scaled = [cohort.names[at] for at in screened.columns], screened.scaled(cohort.values[:, screened.columns])
    chances, normal = differences(*(sides := [scaled[cohort.truth == at] for at in (0, 1)]))
    folds = validated.repeats * OUTER_FOLDS
    rows = [
        (
            name,
            float(weights[order[at]]),
            "t-test" if normal[at] else "Mann–Whitney",
            p_text(chances[at]),
            f"{validated.picks[column]} of {folds}",
            meaning(name),
        )
        for at, (name, column) in enumerate(zip(names, screened.columns.tolist(), strict=True))
    ]
    shown, part = names[:MOST_DRAWN], f", the {MOST_DRAWN} weightiest" * (len(names) > MOST_DRAWN)
    boxes = {name: side.T[:MOST_DRAWN].tolist() for name, side in zip(cohort.classes, sides, strict=True)}
    correlations = np.atleast_2d(np.corrcoef(scaled.T[:MOST_DRAWN])).tolist()
    yield Section(
        "The signature's features",
        "They were picked for their p-values, so those are no evidence. One that few folds chose is unsure.",
        [("Feature", "LASSO", "Test", "p", "Chosen in folds", "Meaning" * any(row[-1] for row in rows)), *rows],
        [
            BoxPlot(f"Standardised values{part}", shown, boxes),
            Correlations(f"Pearson correlations{part}", shown, correlations),
        ],
    )
