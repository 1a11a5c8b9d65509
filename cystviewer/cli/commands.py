"""The commands' arguments. Each loads what it needs once it is called, so that the light ones start quickly."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from cystviewer.cli.output import Output

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

StudyPath = Annotated[Path, Argument(metavar="STUDY", help="A folder of images.")]
ModelName = Annotated[str, Argument(metavar="MODEL", help="A model's name, or a folder that `train` wrote.")]
Annotations = Annotated[Path | None, Option(help="Where the study's annotations live.", metavar="DIR")]
Json = Annotated[bool, Option("--json", help="Print JSON Lines, and nothing else, on standard output.")]
Reader = Annotated[str | None, Option(help="Whose work.", metavar="NAME")]
Sets = Annotated[list[str] | None, Option("--set", help="A setting of the model.", metavar="NAME=VALUE")]
Scheduler = Annotated[str | None, Option(help="Send the work to this Dask scheduler.", metavar="ADDRESS")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]


@contextmanager
def _errors() -> Iterator[None]:
    """A plain message, and the exit status 1 for bad input or 2 for a wrong call."""
    from cystviewer.core import CystViewerError, UsageError

    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # what it logs, we raise with the file's name
    try:
        yield
    except BrokenPipeError:
        raise
    except (CystViewerError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from error


@contextmanager
def _printing(as_json: bool) -> Iterator["Output"]:
    from cystviewer.cli.output import Output

    with _errors():
        yield (output := Output(as_json))
    if output.failed:
        raise typer.Exit(1)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("cystviewer"))
        raise typer.Exit


@app.callback()
def cystviewer(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Review microscope slides and outline scans: a model suggests, the expert decides.

    `cystviewer` or `cystviewer PATH` opens the window. For research use, not a medical device.
    """


@app.command("open")
def open_window(
    path: Annotated[Path | None, Argument(metavar="PATH", help="A study or an image.")] = None,
    annotations: Annotations = None,
    reader: Reader = None,
) -> None:
    """Open the window, on a folder or file if one is given."""
    from cystviewer.cli.window import open_window

    with _errors():
        open_window(path, annotations, reader)


@app.command()
def demo(
    folder: Annotated[Path | None, Argument(metavar="DIR", help="A new or empty folder.")] = None,
    window: Annotated[bool, Option(help="Open the study afterwards, where there is a display.")] = True,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Write a synthetic study, score the models on it and open it."""
    from cystviewer.cli.demo import demo
    from cystviewer.cli.window import NO_QT, has_display, has_qt

    with _printing(json) as output:
        folder = demo(output, folder, device)
    if window and not json and has_display():
        if has_qt():
            open_window(folder)
        else:
            output.say(NO_QT)


@app.command()
def shortcut(remove: Annotated[bool, Option("--remove", help="Take them away again.")] = False) -> None:
    """Add a shortcut to the desktop and to the menu."""
    from cystviewer.cli.window import shortcut

    with _errors():
        shortcut(remove)


@app.command()
def info(
    path: Annotated[Path, Argument(metavar="PATH", help="A study or an image.")],
    sort: Annotated[Literal["doubt", "mistakes"] | None, Option(help="Rank them by the models' stored runs.")] = None,
    reader: Reader = None,
    annotations: Annotations = None,
    json: Json = False,
) -> None:
    """List the images, with size, spacing and review state."""
    from cystviewer.cli.info import info

    with _printing(json) as output:
        info(output, path, sort, reader, annotations)


@app.command()
def models(
    name: Annotated[str | None, Argument(metavar="MODEL", help="Its name, or a folder that `train` wrote.")] = None,
    json: Json = False,
) -> None:
    """List the models, or show one's card and settings."""
    from cystviewer.cli.models import models

    with _printing(json) as output:
        models(output, name)


@app.command()
def run(
    model: ModelName,
    paths: Annotated[list[Path], Argument(metavar="PATH", help="Images, folders, or a CSV of Image and Mask.")],
    mask: Annotated[Path | None, Option(help="Segments to give the model.", metavar="FILE")] = None,
    out: Annotated[Path | None, Option(help="A .csv file for a table, or a folder for the pictures.")] = None,
    reader: Annotated[str | None, Option(help="Whose segments. A table has everyone's without it.")] = None,
    settings: Sets = None,
    again: Annotated[bool, Option("--again", help="Also where it has run with these settings before.")] = False,
    watch: Annotated[bool, Option("--watch", help="Go on with each new picture in the folder, until Ctrl+C.")] = False,
    scheduler: Scheduler = None,
    device: Device = "auto",
    annotations: Annotations = None,
    json: Json = False,
) -> None:
    """Run a model and store its suggestions. The same call resumes a stopped run."""
    from cystviewer.cli.running import run

    with _printing(json) as output:
        run(output, model, paths, mask, out, reader, settings or [], device, annotations, again, watch, scheduler)


@app.command()
def score(
    truth: Annotated[str, Option(help="A reader, a model or an annotation file.")],
    predicted: Annotated[str, Option(help="Likewise.")],
    study: Annotated[Path | None, Argument(metavar="STUDY", help="Not needed for two files.")] = None,
    threshold: Annotated[float | None, Option(min=0, max=1, help="Count predictions from this score up.")] = None,
    annotations: Annotations = None,
    json: Json = False,
) -> None:
    """Compare two sources of boxes, masks and findings."""
    from cystviewer.cli.scoring import score

    with _printing(json) as output:
        score(output, study, truth, predicted, threshold, annotations)


@app.command("import")
def import_(
    study: StudyPath,
    file: Annotated[Path, Argument(metavar="FILE", help="Boxes or masks in any usual format: a file or a folder.")],
    reader: Reader = None,
    image: Annotated[str | None, Option(help="Which image a file for one image is for.")] = None,
    annotations: Annotations = None,
    json: Json = False,
) -> None:
    """Bring in annotations. Their images count as reviewed."""
    from cystviewer.cli.exchange import import_

    with _printing(json) as output:
        import_(output, study, file, reader, image, annotations)


@app.command()
def export(
    study: StudyPath,
    format_name: Annotated[
        str, Option("--format", help="coco, yolo, voc, csv, masks, nifti, nrrd, seg, nnunet, crops.")
    ],
    out: Annotated[Path, Option(help="A file for coco and csv, and a folder for the rest.")],
    reader: Reader = None,
    annotations: Annotations = None,
    json: Json = False,
) -> None:
    """Write a reader's reviewed images as ground truth."""
    from cystviewer.cli.exchange import export

    with _printing(json) as output:
        export(output, study, format_name, out, reader, annotations)


@app.command()
def consensus(
    study: StudyPath,
    reader: Annotated[str | None, Option(help="Who will adjudicate it.", metavar="NAME")] = None,
    of: Annotated[list[str] | None, Option(help="A reader who votes. Without it, all do.", metavar="NAME")] = None,
    annotations: Annotations = None,
    json: Json = False,
) -> None:
    """Store what most readers agree on. It becomes the work in progress of 'consensus by NAME'."""
    from cystviewer.cli.exchange import consensus

    with _printing(json) as output:
        consensus(output, study, reader, of or [], annotations)


@app.command()
def report(
    study: StudyPath,
    out: Annotated[Path, Option(help="An HTML page, or a table if the name ends in .csv.")],
    day: Annotated[datetime | None, Option(formats=["%Y-%m-%d"], help="Only slides signed that day.")] = None,
    reader: Reader = None,
    annotations: Annotations = None,
    json: Json = False,
) -> None:
    """Write the slides' results, the measurements and the findings."""
    from cystviewer.cli.exchange import report

    with _printing(json) as output:
        report(output, study, out, day and day.date(), reader, annotations)


@app.command()
def train(
    model: ModelName,
    data: Annotated[Path, Argument(metavar="DATA", help="A study, a COCO, YOLO or VOC set, class folders or a table.")],
    out: Annotated[Path, Option(help="The model folder to write.", metavar="DIR")],
    settings: Sets = None,
    reader: Reader = None,
    annotations: Annotations = None,
    scheduler: Scheduler = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Train and validate a model. The same call resumes a stopped run."""
    from cystviewer.cli.training import train

    with _printing(json) as output:
        train(output, model, data, out, settings or [], device, reader, annotations, scheduler)


@app.command()
def compare(
    model: ModelName,
    data: Annotated[list[Path], Argument(metavar="DATA", help="Studies, or tables of labelled images.")],
    out: Annotated[Path, Option(help="The folder for the ranking.", metavar="DIR")],
    settings: Sets = None,
    reader: Reader = None,
    annotations: Annotations = None,
    scheduler: Scheduler = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Train and rank a model's other methods. The same call resumes a stopped run."""
    from cystviewer.cli.training import compare

    with _printing(json) as output:
        compare(output, model, data, out, settings or [], device, reader, annotations, scheduler)
