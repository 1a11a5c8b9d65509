"""Plots as PNG files."""

import io
import itertools
from typing import Any

import numpy as np

from cystviewer.models.sections import AnyPlot, BoxPlot, Correlations, Plot

ROW_INCHES, WIDE_INCHES = 0.3, 8.0


def plot_png(plot: AnyPlot, ink: str = "#222222", size: tuple[float, float] = (4.6, 3.2), dpi: int = 130) -> bytes:
    """On a clear background. It uses no pyplot, so any thread may call it."""
    from matplotlib.figure import Figure

    if not isinstance(plot, Plot):
        size = WIDE_INCHES, 1.2 + ROW_INCHES * len(plot.names)
    figure = Figure(size, dpi, layout="constrained")
    axes = figure.subplots()
    named = _DRAW[type(plot)](axes, plot)
    axes.set_title(plot.title, fontsize=10, loc="left", color=ink, parse_math=False)
    axes.tick_params(colors=ink, labelsize=8)
    axes.spines[:].set_color(ink)
    axes.spines[["top", "right"]].set_visible(False)
    texts = [axes.xaxis.label, axes.yaxis.label, *axes.get_yticklabels() * (not isinstance(plot, Plot))]
    if len(named) > 1:
        beside: dict[str, Any] = {} if isinstance(plot, Plot) else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        texts += axes.legend(named.values(), named.keys(), frameon=False, fontsize=8, **beside).get_texts()
    for text in texts:
        text.set(color=ink, parse_math=False, fontsize=min(text.get_fontsize(), 9))
    figure.savefig(file := io.BytesIO(), format="png", transparent=True)
    return file.getvalue()


def _lines(axes: Any, plot: Plot) -> dict[str, Any]:
    look = {"linewidth": 2 if len(plot.lines) < 4 else 1.3, "marker": "o" * (plot.style == "points"), "markersize": 4}
    named = {name: axes.plot(x, y, clip_on=bool(plot.y_limits), **look)[0] for name, (x, y) in plot.lines.items()}
    for x, y in plot.lines.values() if plot.style == "filled" else ():
        axes.fill_between(x, y, alpha=0.35)
    for (name, (x, y)), dashes in zip(plot.guides.items(), itertools.cycle(("--", ":")), strict=False):
        named[name] = axes.plot(x, y, dashes, color="grey", linewidth=1, zorder=1)[0]
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label, ylim=(0, 1) if plot.unit_square else plot.y_limits)
    axes.set_xlim((0, 1) if plot.unit_square else None)
    axes.grid(alpha=0.2)
    return named if plot.legend else {}


def _boxes(axes: Any, plot: BoxPlot) -> dict[str, Any]:
    rows, step, named = np.arange(len(plot.names)), 0.8 / len(plot.groups), {}
    for at, (name, values) in enumerate(plot.groups.items()):
        named[name] = axes.boxplot(
            list(values),
            positions=rows - 0.4 + (at + 0.5) * step,
            widths=0.8 * step,
            orientation="horizontal",
            patch_artist=True,
            manage_ticks=False,
            boxprops={"facecolor": f"C{at}", "linewidth": 0.6},
            medianprops={"color": "black"},
            flierprops={"markersize": 2, "markeredgecolor": f"C{at}"},
        )["boxes"][0]
    axes.set(yticks=rows, yticklabels=plot.names, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.2)
    return named


def _correlations(axes: Any, plot: Correlations) -> dict[str, Any]:
    """The columns bear the rows' numbers, as the names are long."""
    rows = range(len(plot.names))
    axes.figure.colorbar(axes.imshow(plot.values, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")).ax.tick_params(
        labelsize=8
    )
    axes.set_xticks(rows, [at + 1 for at in rows])
    axes.set_yticks(rows, [f"{name}  {at}" for at, name in enumerate(plot.names, 1)])
    for (row, col), value in np.ndenumerate(plot.values) if len(rows) <= 12 else ():
        axes.text(col, row, f"{value:.2f}", ha="center", va="center", size=7, color="w" if abs(value) > 0.6 else "k")
    return {}


_DRAW: dict[type, Any] = {Plot: _lines, BoxPlot: _boxes, Correlations: _correlations}
