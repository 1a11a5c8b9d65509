"""Line plots as PNG files."""

import io

from cystviewer.models.sections import Plot


def plot_png(plot: Plot, ink: str = "#222222", size: tuple[float, float] = (4.6, 3.2), dpi: int = 130) -> bytes:
    """On a clear background. It uses no pyplot, so any thread may call it."""
    from matplotlib.figure import Figure

    figure = Figure(size, dpi, layout="constrained")
    axes = figure.subplots()
    lines = [axes.plot(x, y, linewidth=2, clip_on=False)[0] for x, y in plot.lines.values()]
    axes.set_xlabel(plot.x_label, color=ink, parse_math=False)
    axes.set_ylabel(plot.y_label, color=ink, parse_math=False)
    if plot.unit_square:
        axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.tick_params(colors=ink, labelsize=8)
    axes.spines[:].set_color(ink)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    if len(lines) > 1:
        for text in axes.legend(lines, list(plot.lines), frameon=False, labelcolor=ink, fontsize=8).get_texts():
            text.set_parse_math(False)
    figure.savefig(file := io.BytesIO(), format="png", transparent=True)
    return file.getvalue()
