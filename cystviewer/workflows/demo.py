"""A synthetic study with known truth, drawn by the installed models' own code."""

from pathlib import Path

from cystviewer.core import FileError, Result
from cystviewer.formats.atomic import write_atomically
from cystviewer.formats.dicom.writing import ct_files, ultrasound_bytes
from cystviewer.formats.picture_writing import tiff_bytes
from cystviewer.models import Context, DemoCase
from cystviewer.models.loaded import LoadedModel, ModelError, blaming_model
from cystviewer.models.registry import list_models
from cystviewer.study.preferences import data_folder
from cystviewer.study.review import Review
from cystviewer.study.study import Study
from cystviewer.workflows.importing import Incoming, bring_in
from cystviewer.workflows.scan import scan
from cystviewer.workflows.scoring import Comparison, compare

TRUTH = "synthetic truth"
MARKER = "SYNTHETIC.txt"
NOTICE = "These images were drawn by CystViewer. They show no patient, and scores on them say nothing of real use."


def default_folder() -> Path:
    return data_folder() / "Synthetic demo"


def make_demo(folder: Path, context: Context, device: str = "auto") -> dict[str, Comparison]:
    """Write the study, run each model on its own cases, and score it. Images and work already there stay."""
    if folder.exists() and not (folder / MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise FileError(folder, "is not empty; choose a new or empty folder for the demo")
    write_atomically(folder / MARKER, f"{NOTICE}\n".encode())
    models = [listing.model for listing in list_models(device) if listing.model]
    models.sort(key=lambda one: one.model.finds != "boxes")  # the study's first label is the usual one for boxes
    cases = {model: truth for model in models if (truth := _write_cases(model, folder, context))}
    review, scores = Review(Study(folder), TRUTH), {}
    entries = {entry.path: entry for entry in review.study.entries.values()}
    for at, (model, truth) in enumerate(cases.items()):
        incoming = Incoming()
        for key, found in truth.items():
            incoming.add(entries[review.study.root / key], found.boxes, found.segments)
        review.study.add_labels(box.label for found in truth.values() for box in found.boxes)
        bring_in(review, incoming)
        if model.model.finds == "findings":  # it would be scored on the very signs that it is given
            continue
        part = context.part(at / len(cases), (at + 1) / len(cases))
        scanned = scan(review, list(incoming.boxes), model, {}, part, skip_done=True, skip_unfit=True)
        if errors := [one.error for one in scanned if one.error]:
            context.note("\n".join(errors))
        else:
            scores[model.name] = compare(review.study, f"reader:{TRUTH}", f"model:{model.name}")
    return scores


def _write_cases(model: LoadedModel, folder: Path, context: Context) -> dict[str, Result]:
    """The truth, by its image's path in the folder. A model that fails is told of, and the demo goes on."""
    truth = {}
    try:
        with blaming_model(model.name):
            for case in model.model.demo_cases():
                context.progress(0, "drawing images")
                key, files = _files(case)
                for name, content in files.items():
                    if not (folder / name).exists():
                        write_atomically(folder / name, content, durable=False)
                truth[key] = case.truth
    except ModelError as error:
        context.note(str(error))
    return truth


def _files(case: DemoCase) -> tuple[str, dict[str, bytes]]:
    """The image's path, and its files as such images usually come."""
    name = Path(case.name)
    if case.image.modality == "CT":
        slices = ct_files(case.image, f"Drawn {name.parent.as_posix()}", NOTICE)
        return case.name, {f"{case.name}/{at:03}.dcm": content for at, content in enumerate(slices, 1)}
    if case.image.modality == "US":
        key, content = f"{case.name}.dcm", ultrasound_bytes(case.image, f"Drawn {name.name}", NOTICE)
    else:
        key, content = f"{case.name}.tif", tiff_bytes(case.image, NOTICE)
    return key, {key: content}
