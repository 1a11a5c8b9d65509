"""The `info` command."""

from pathlib import Path

from cystviewer.cli.inputs import about, study_at
from cystviewer.cli.output import Output
from cystviewer.core import FileError
from cystviewer.study import priorities
from cystviewer.study.aliases import aliases
from cystviewer.study.review import Review, review_by
from cystviewer.workflows.matching import Matcher


def info(output: Output, path: Path, sort: str | None, reader: str | None, annotations: Path | None) -> None:
    study = study_at(output, path, annotations)
    reviews = [Review(study, name) for name in ([reader] if reader else study.readers)]
    known_as, offered = aliases(study, study.entries.values(), assign=False), Matcher(study).offered()
    rank = priorities.doubt if sort == "doubt" else priorities.mistake
    ranked = priorities.ranking(review_by(study, reader), rank) if sort else {}
    if sort and not ranked:
        output.say("There is nothing to rank. Run a model on the study first.")
    for entry in ranked if sort else study.entries.values():
        record = about(entry) | ({"alias": known_as[entry]} if entry in known_as else {})
        try:
            image = study.image(entry)
        except FileError as error:
            output.problems([error])
            output.result(record | {"error": str(error)})
            continue
        states = {review.reader: review.state(entry) for review in reviews}
        state = next((one for one in ("reviewed", "in progress") if one in states.values()), "to do")
        (frames, rows, cols, channels), (_, _, col_mm) = image.shape, image.spacing_mm
        size = f"{cols} × {rows}" + (f" × {frames}" if frames > 1 else "")
        kind = "RGB" if image.rgb else "grey" if channels == 1 else f"{channels} channels"
        spacing = f"{col_mm * 1000:.4g} µm per pixel" if col_mm else "not calibrated"
        if col_mm and image.is_scan:
            spacing = " × ".join(f"{one:.4g}" for one in image.spacing_mm[::-1] if one) + " mm"
        record |= {"shape": image.shape, "spacing_mm": image.spacing_mm, "state": state, "readers": states}
        record |= {"modality": image.modality, "notes": image.notes, "masks": offered.get(entry, [])}
        words = [entry.key, known_as.get(entry), size, image.modality, kind, spacing, state, *image.notes]
        words += [f"to import: {file.name}" for file in offered.get(entry, [])]
        if sort:
            record |= {sort: ranked[entry].weight, "reason": ranked[entry].reason}
            words = [f"{ranked[entry].weight:.2f}", entry.key, ranked[entry].reason]
        output.result(record, "  ".join(filter(None, words)))
