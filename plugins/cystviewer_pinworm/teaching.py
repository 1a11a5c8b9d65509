"""`cystviewer train pinworm` on boxes: a lab's own eggs, or any other objects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cystviewer.analysis.detection import Case, Scores, score
from cystviewer.core import Box, CystViewerError, Image
from cystviewer.formats.atomic import write_atomically
from cystviewer.learning.loop import Schedule, fit, loss_curve
from cystviewer.learning.resuming import digest
from cystviewer.learning.splits import set_aside
from cystviewer.learning.weights import inherit, load_weights, save_weights
from cystviewer.models import Card, Context, Section, Trained, TrainingJob
from cystviewer_pinworm import network
from cystviewer_pinworm.crops import Cutter, quarter_turn
from cystviewer_pinworm.detector import Detector
from cystviewer_pinworm.fields import Field, labels_of, look_for, read_fields
from cystviewer_pinworm.fitting import SCENES_PER_STEP, scene_batch, scene_loss
from cystviewer_pinworm.looks import Look, look_of
from cystviewer_pinworm.settings import PinwormSettings, TrainingSettings
from cystviewer_pinworm.synthesis.scenes import Composer, Photos

SIDE, TUNING_SHARE, DRAWN_SCENES = 160, 0.2, 8
"""The last are among each step's scenes where it learns eggs, most of them behind the lab's own dirt."""
EGG_STEPS, MOST_STEPS = 450, 3000
TURNS, USUAL_FOR_EGGS = 4, 0.75
THRESHOLDS = np.arange(25, 86, 5) / 100
_SIDES = ("\0left", "\0top", "\0right", "\0bottom")
"""The network's last four outputs, by names that no label has."""


def teach(job: TrainingJob[TrainingSettings], folder: Path, values: Mapping[str, Any], parent: Card) -> Trained:
    """It goes on from the model in `folder`."""
    settings, context, before = job.settings, job.context, look_of(values)
    examples = [*context.examples(), *context.judged()]
    if not any(one.truth.boxes or one.rejected for one in examples):
        raise CystViewerError(
            f"{job.data} has no boxes to learn from. Give a study with reviewed fields, or a COCO, YOLO or VOC set."
        )
    look = look_for(examples, labels_of(examples, settings.labels, before.labels, context))
    training, tuning, test = _sides(read_fields(examples, look, settings.seed, context.part(0, 0.04)), settings.seed)
    boxes = sum(len(one.boxes) for one in training)
    steps = settings.steps or min(
        MOST_STEPS, (EGG_STEPS if look.is_egg else 200 + 50 * len(look.labels)) + 3 * len(training)
    )
    net, cutter = _started(folder, before, look, settings.seed).to(context.device), Cutter(training, look.is_egg)
    composer = Composer(Photos([], [], []), settings.seed, min(400, steps)) if look.is_egg else None

    def batch_at(step: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([settings.seed, step])
        scenes = [composer.scene(rng, SIDE, network.TRAINED_LENGTHS) for _ in range(DRAWN_SCENES)] if composer else []
        scenes = [cutter.veiled(rng, one) if at % 4 else one for at, one in enumerate(scenes)]
        scenes += [cutter.scene(rng, SIDE) for _ in range(SCENES_PER_STEP - len(scenes))]
        return scene_batch(scenes, SIDE, step, net.colour)

    schedule = Schedule(steps, 1e-3 if look.labels == before.labels else 2e-3, settings.seed, weight_decay=0.03)
    parts = (part for one in training for part in (one.picture, one.boxes, one.kinds, one.decoys, one.complete))
    identity, fitting = digest(parent.version, look, *parts), context.part(0.04, 0.95)
    loss_of, checkpoint = partial(scene_loss, net, context.device), job.checkpoints / "dense.safetensors"
    losses = fit(net, batch_at, loss_of, schedule, checkpoint, identity, fitting.progress, watch=context.loss)
    version = save_weights(net, job.out / "dense.safetensors")
    kept = dict(values) if look.is_egg and before.is_egg else {"thresholds": {}}
    if "windows" in kept["thresholds"]:
        write_atomically(job.out / "windows.safetensors", (folder / "windows.safetensors").read_bytes())
    kept |= {"look": look._asdict(), "thresholds": kept["thresholds"] | {"dense": 0.5}}
    detector, checking = Detector(job.out, kept), context.part(1, 1, "validating")
    cases = [case for one in tuning for case in _cases(detector, look, one, checking, TURNS)]
    kept["thresholds"]["dense"] = threshold = _threshold(cases, look)
    measured = [case for one in test or tuning for case in _cases(detector, look, one, checking, 1)]
    scores = score([replace(case, threshold=threshold) for case in measured])
    names = ", ".join(one.replace("_", " ") for one in look.labels)
    card = Card(
        title="Pinworm egg detector, taught" if look.is_egg else f"Detector of {names}"[:80],
        summary=f"Finds {names}. It went on from '{parent.title}' (version {parent.version}), and learned "
        f"from {boxes:,} boxes and {sum(len(one.decoys) for one in training):,} things to pass over, on "
        f"{len(training):,} fields. It suggests boxes from a score of {threshold}.",
        version=version,
        data=parent.data,
        command=settings.as_command("train pinworm"),
        figures=(_figures(scores, bool(test)),),
        limits=_limits(look),
    )
    counts = scores.counts[0.5]
    metrics = {"threshold": threshold, "precision": counts.precision, "recall": counts.recall, "f1": counts.f1}
    metrics |= {name: getattr(scores, name) for name in ("mean_iou", "false_per_field", "ap", "ap50")}
    return Trained(card, metrics, kept, [Section("Training", plots=[loss_curve("Loss", losses)])])


def _sides(fields: Sequence[Field], seed: int) -> tuple[list[Field], list[Field], list[Field]]:
    """For training, tuning and testing. A set's own `val` and `test` are kept to. Only reviewed fields can measure."""
    test, rest = ([one for one in fields if (one.fold == "test") == wanted] for wanted in (True, False))
    aside = [one.fold == "val" for one in rest]
    if all(aside) or not any(aside):
        complete = [one for one in rest if one.complete]
        if len(complete) < 2:
            raise CystViewerError(
                "Training needs at least two reviewed fields: one to learn from, and one to check on."
            )
        chosen = set_aside(
            [one.group for one in complete], [bool(len(one.boxes)) for one in complete], TUNING_SHARE, seed
        )
        held = {id(one) for one, own in zip(complete, chosen.rows, strict=True) if own}
        aside = [id(one) in held or one.group in chosen.groups for one in rest]
    training = [one for one, own in zip(rest, aside, strict=True) if not own]
    if not any(len(one.boxes) or len(one.decoys) for one in training):
        raise CystViewerError(
            "Too few fields have boxes: none is left to learn from once some are set aside to check on."
        )
    return training, [one for one, own in zip(rest, aside, strict=True) if own and one.complete], test


def _started(folder: Path, before: Look, look: Look, seed: int) -> network.DenseNetwork:
    """A label that it knows keeps what it has learned, and colour starts from nothing."""
    torch.manual_seed(seed)
    earlier, net = (network.DenseNetwork(len(one.labels), not one.is_egg) for one in (before, look))
    load_weights(earlier, folder / "dense.safetensors")
    state, own, stem = earlier.state_dict(), net.state_dict(), "backbone.stem.0.weight"
    state[stem] = torch.cat([state[stem], torch.zeros_like(own[stem])], 1)[:, : own[stem].shape[1]]
    inherit(net, state, "out.", [*look.labels, *_SIDES], [*before.labels, *_SIDES])
    return net.to(memory_format=torch.channels_last)


def _cases(detector: Detector, look: Look, field: Field, context: Context, turns: int) -> list[Case]:
    """A few fields say little about a threshold, so each can be seen in four turns."""
    picture, boxes, cases = field.picture, field.boxes, list[Case]()
    settings = PinwormSettings.checked({} if look.is_egg else {"egg_length_px": max(8, field.length)})
    for _ in range(turns):
        image = Image.from_array(np.ascontiguousarray(picture), spacing_mm=(None, field.pixel_mm, field.pixel_mm))
        result = detector.run(image, settings, replace(context, on_note=lambda _: None))
        truth = [Box.around(box, label=look.labels[kind]) for box, kind in zip(boxes, field.kinds, strict=True)]
        cases.append(Case(f"{id(field)} {len(cases)}", truth, [*result.boxes, *result.candidates]))
        picture, boxes = quarter_turn(picture, boxes)
    return cases


def _threshold(cases: Sequence[Case], look: Look) -> float:
    """A few fields cannot tell those apart that make about the fewest errors, so it is the usual or middle one."""
    counts = [score([replace(case, threshold=at) for case in cases]).counts[0.5] for at in THRESHOLDS]
    errors = np.array([one.missed + one.false for one in counts])
    good = THRESHOLDS[
        errors <= errors.min() + np.sqrt(errors.min() * (TURNS if look.is_egg else 1)) + 0.01 * counts[0].matched
    ]
    return float(good[np.abs(good - USUAL_FOR_EGGS).argmin() if look.is_egg else (len(good) - 1) // 2])


def _figures(scores: Scores, tested: bool) -> Section:
    counts, fields = scores.counts[0.5], len(scores.false_by_field)
    rows: list[Any] = [
        ("Found", f"{counts.matched} of {counts.matched + counts.missed}"),
        ("False boxes", counts.false),
    ]
    rows += [("Mean IoU", scores.mean_iou), ("AP at IoU 0.5, mean of the labels", scores.ap50)]
    rows += [
        (f"AP of {label}", float(curve.mean())) for label, curve in scores.curves.items() if len(scores.curves) > 1
    ]
    text = f"On the set's {fields} test images." if tested else f"On {fields} fields that it did not learn from."
    return Section(
        "Measured",
        text + " They also set the threshold, so the counts flatter it." * (not tested),
        [("Figure", "Value"), *rows],
    )


def _limits(look: Look) -> tuple[str, ...]:
    own = "It knows the microscope, stain and camera of its training images. Check it on any other."
    if look.is_egg:
        return (own,)
    size = f"{look.length_mm * 1000:.0f} µm or, uncalibrated, " if look.length_mm else ""
    return (
        own,
        f"It seeks the sizes that it learned, around {size}{look.length_px:.0f} px. For others, set the length.",
    )
