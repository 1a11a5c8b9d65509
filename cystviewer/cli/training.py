"""The `train` and `compare` commands."""

from pathlib import Path

from cystviewer.cli.inputs import settings_in
from cystviewer.cli.output import Output
from cystviewer.models.cluster import on_cluster
from cystviewer.models.registry import load_model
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
    with output.working("Training") as own, on_cluster(scheduler, own) as context:
        trained = training.train(
            load_model(name, device), data, out, settings_in(pairs), context, training.Whose(reader, annotations)
        )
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
    with output.working("Comparing") as own, on_cluster(scheduler, own) as context:
        model, whose = load_model(name, device), training.Whose(reader, annotations)
        compared = training.compare_methods(model, data, out, settings_in(pairs), context, whose)
    text = f"Wrote {out}." + "".join(f" The model is in {out / name}." for name in compared.models)
    output.result({"report": out / "report.html", "ranking": compared.rows}, text, compared.sections)
