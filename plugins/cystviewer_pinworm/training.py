"""`cystviewer train pinworm` on a collection of egg crops, from which the shipped weights come."""

from typing import NamedTuple

from cystviewer.learning.backbones import MobileNetV4Small
from cystviewer.learning.loop import loss_curve
from cystviewer.learning.weights import pretrained_weights, save_weights
from cystviewer.models import Card, Section, Trained, TrainingJob
from cystviewer_pinworm import collection, credits, evaluation
from cystviewer_pinworm.detector import Detector
from cystviewer_pinworm.fitting import Fitting
from cystviewer_pinworm.settings import TrainingSettings
from cystviewer_pinworm.synthesis.scenes import Composer
from cystviewer_pinworm.windows import PAPER_THRESHOLD


class Recipe(NamedTuple):
    steps: int
    window_steps: int


RECIPES = {"laptop": Recipe(1000, 100), "shipped": Recipe(9000, 600)}


def train(job: TrainingJob[TrainingSettings]) -> Trained:
    settings, context = job.settings, job.context
    recipe = RECIPES[settings.recipe]
    steps, window_steps = settings.steps or recipe.steps, settings.window_steps or recipe.window_steps
    variety = min(1200, max(6, steps // 4))
    training, tuning = collection.split(job.data)
    backbone = pretrained_weights(MobileNetV4Small.DOWNLOAD, context)
    context.progress(0, "drawing")
    composer = Composer(training.photos(), settings.seed, variety)
    fitting = Fitting(composer, settings.seed, context.device, job.checkpoints, training.identity(variety))
    share = steps / (steps + 6 * window_steps)  # a step of the sliding window's network costs six of the other's
    dense, dense_losses = fitting.dense(backbone, steps, context.part(0, share, "dense network").progress)
    version = save_weights(dense, job.out / "dense.safetensors")
    windows, window_losses = fitting.windows(window_steps, context.part(share, 1, "sliding window").progress)
    save_weights(windows, job.out / "windows.safetensors")

    thresholds = {"dense": 0.5, "windows": PAPER_THRESHOLD}
    detector, checking = Detector(job.out, {"thresholds": thresholds}), context.part(1, 1, "validating")
    thresholds["dense"], f1 = evaluation.choose_threshold(detector, tuning, variety // 6, checking)
    measured = evaluation.measure(detector, job.data, checking)
    metrics: dict[str, float | None] = {"threshold": thresholds["dense"], "tuning_f1": f1}
    if first := next((scores for scores in measured.values() if scores.ap is not None), None):
        metrics |= {name: getattr(first.counts[0.5], name) for name in ("precision", "recall")}
        metrics |= {name: getattr(first, name) for name in ("mean_iou", "false_per_field", "ap", "ap50")}
    card = Card(
        title="Pinworm egg detector",
        summary="Finds eggs of Enterobius vermicularis in bright-field microscope images, such as fields of a "
        f"tape slide. It suggests boxes from a score of {thresholds['dense']}, chosen on {len(tuning.eggs)} eggs "
        f"that were held out from the {len(training.eggs)} it was trained on.",
        version=version,
        data=credits.sources(training.is_public),
        command=settings.as_command("train pinworm"),
        figures=(evaluation.figures_section(measured),) if measured else (),
        limits=credits.limits(training.is_public),
    )
    curves = [loss_curve("Dense network's loss", dense_losses), loss_curve("Sliding window's loss", window_losses)]
    return Trained(card, metrics, {"thresholds": thresholds}, [Section("Training", plots=curves)])
