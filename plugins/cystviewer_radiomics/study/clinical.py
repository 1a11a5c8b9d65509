"""How the two classes differ in their clinical columns, and in where they were scanned."""

from collections.abc import Iterator

import numpy as np
from natsort import natsorted
from scipy import stats

from cystviewer.models import Section
from cystviewer_radiomics.study.cohort import Cohort
from cystviewer_radiomics.study.columns import is_site
from cystviewer_radiomics.study.screening import differences

MOST_COLUMNS = 40


def p_text(chance: float) -> str:
    return "< 0.001" if chance < 0.001 else f"{chance:.3f}"


def _compared(cohort: Cohort) -> Iterator[tuple[str, list[tuple[str, str, str]], str, float]]:
    """Each column's title, rows, test and p. A patient counts once in each class that she has a lesion of."""
    once = np.unique(np.column_stack([cohort.groups, cohort.truth]), axis=0, return_index=True)[1]
    for title, column in list(cohort.clinical.items())[:MOST_COLUMNS]:
        numeric = column.dtype.kind == "f"
        known = once[np.isfinite(column[once]) if numeric else column[once] != ""]
        first, second = (column[known][cohort.truth[known] == at] for at in (0, 1))
        if not (len(first) and len(second)) or len(set(column[known].tolist())) < 2:
            continue
        if numeric:
            (chance,), (normal,) = differences(first[:, None].round(6), second[:, None].round(6))
            texts = [
                f"{one.mean():.4g} ± {one.std(ddof=1):.3g}"
                if normal
                else "{:.4g} ({:.4g} to {:.4g})".format(*np.percentile(one, (50, 25, 75)))
                for one in (first, second)
            ]
            yield title, [(title, texts[0], texts[1])], "t-test" if normal else "Mann–Whitney", chance
            continue
        levels = natsorted(set(column[known].tolist()), key=str.casefold)
        counts = np.array([[(one == level).sum() for one in (first, second)] for level in levels])
        rows = [
            (f"{title}: {level}", f"{a} ({a / len(first):.0%})", f"{b} ({b / len(second):.0%})")
            for level, (a, b) in zip(levels, counts.tolist(), strict=True)
        ]
        test, name = (stats.fisher_exact, "Fisher") if len(levels) == 2 else (stats.chi2_contingency, "χ²")
        yield title, rows, name, test(counts).pvalue


def groups_section(cohort: Cohort) -> tuple[Section, str]:
    """And a warning, where the site or the scanner tells the classes apart."""
    sides = [cohort.truth == at for at in (0, 1)]
    table: list[tuple[str | int, ...]] = [
        ("", *cohort.classes, "Test", "p"),
        ("Patients", *(len(set(cohort.groups[side])) for side in sides), "", ""),
        ("Lesions", *(int(side.sum()) for side in sides), "", ""),
    ]
    telling = []
    for title, rows, test, chance in _compared(cohort):
        table += [(*row, *((test, p_text(chance)) if not at else ("", ""))) for at, row in enumerate(rows)]
        telling += [f"'{title}'"] * bool(is_site(title) and chance < 0.05)
    warning = f"The classes differ in {' and '.join(telling)}, so the signature may be telling scanners apart."
    text = "Mean ± SD, or median with quartiles. No column here is a feature." * (len(table) > 3)
    return Section("The groups", text, table), warning * bool(telling)
