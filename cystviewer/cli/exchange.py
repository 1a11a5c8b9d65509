"""The commands that take a reader's work in and out: `import`, `export`, `consensus` and `report`."""

from dataclasses import asdict
from datetime import date
from pathlib import Path

from cystviewer.cli.inputs import reviews_in, say_where_saved, study_at
from cystviewer.cli.output import Output
from cystviewer.study.preferences import default_reader
from cystviewer.study.review import Review, review_by
from cystviewer.workflows import exporting, importing, reporting
from cystviewer.workflows.consensus import consensus_reader, make_consensus
from cystviewer.workflows.tally import Tally


def _tally(output: Output, tally: Tally, text: str) -> None:
    output.problems(tally.problems)
    output.result(asdict(tally) | {"problems": list(map(str, tally.problems))}, text, notes=tally.notes)


def import_(
    output: Output, path: Path, file: Path, reader: str | None, image: str | None, annotations: Path | None
) -> None:
    review = Review(study_at(output, path, annotations), default_reader() if reader is None else reader)
    with output.working("Importing") as context:
        tally = importing.import_annotations(review, file, image, context)
    _tally(output, tally, f"Imported {tally}, as reader {review.reader}.")
    say_where_saved(output, review.study)


def export(
    output: Output, path: Path, format_name: str, out: Path, reader: str | None, annotations: Path | None
) -> None:
    review = review_by(study_at(output, path, annotations), reader)
    with output.working("Exporting") as context:
        tally = exporting.export(review, format_name, out, context)
    _tally(output, tally, f"Exported {tally}.")


def consensus(output: Output, path: Path, reader: str | None, voters: list[str], annotations: Path | None) -> None:
    study, adjudicator = study_at(output, path, annotations), reader or default_reader()
    with output.working("Voting") as context:
        tally = make_consensus(study, adjudicator, [review_by(study, one).reader for one in voters], context)
    name = consensus_reader(adjudicator)
    _tally(output, tally, f"Stored {tally}. Open the study as the reader '{name}' to adjudicate it.")
    say_where_saved(output, study)


def report(
    output: Output, path: Path, out: Path, day: date | None, reader: str | None, annotations: Path | None
) -> None:
    reviews = reviews_in(study_at(output, path, annotations), reader)
    with output.working("Writing") as context:
        written = reporting.write_report(reviews, out, day, context)
    output.result({"report": out, "holds": written}, f"Wrote {written} to {out}.")
