"""The `train` and `compare` commands."""

from pathlib import Path

from cystviewer.cli.inputs import model_on, settings_in
from cystviewer.cli.output import Output
from cystviewer.models.cluster import on_cluster
from cystviewer.workflows import training


def train(
    output: Output,
    name: str,
    data: Path,
    out: Path,
    pairs: list[str],
    device: str,
    reader: str | None,
    annotations: Path | None,
    scheduler: str | None,
) -> None:
    model, whose = model_on(name, device, scheduler), training.Whose(reader, annotations)
    with output.working("Training") as own, on_cluster(scheduler, own) as context:
        trained = training.train(model, data, out, settings_in(pairs), context, whose)
    output.result({"model": out, "metrics": dict(trained.metrics)}, f"Wrote {out}.", trained.card.figures)


def compare(
    output: Output,
    name: str,
    data: list[Path],
    out: Path,
    pairs: list[str],
    device: str,
    reader: str | None,
    annotations: Path | None,
    scheduler: str | None,
) -> None:
    model, whose = model_on(name, device, scheduler), training.Whose(reader, annotations)
    with output.working("Comparing") as own, on_cluster(scheduler, own) as context:
        compared = training.compare_methods(model, data, out, settings_in(pairs), context, whose)
    text = f"Wrote {out}." + "".join(f" The model is in {out / name}." for name in compared.models)
    output.result({"report": out / "report.html", "ranking": compared.rows}, text, compared.sections)
