"""Fitting the two networks to composite scenes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from cystviewer.analysis.overlap import oval_lengths
from cystviewer.learning.loop import Schedule, fit
from cystviewer.models import Context
from cystviewer_pinworm import network, windows
from cystviewer_pinworm.dense import Scanner, search_range
from cystviewer_pinworm.sightings import Scene
from cystviewer_pinworm.synthesis.scenes import Composer
from cystviewer_pinworm.synthesis.sprites import CutOut

SCENE_SIDE = 192
SCENES_PER_STEP = 16
WINDOWS_PER_STEP = 24
LURES = 400


@dataclass(frozen=True)
class Fitting:
    composer: Composer
    seed: int
    device: str
    checkpoints: Path
    identity: str

    def dense(
        self, backbone: dict[str, torch.Tensor], steps: int, progress: Callable[[float], None]
    ) -> tuple[network.DenseNetwork, list[float]]:
        """An eighth of the steps, a search of the negative fields for what deceives it, then the rest."""
        torch.manual_seed(self.seed)
        net = network.DenseNetwork()
        net.backbone.load_timm_weights(backbone)
        net.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        def batch_at(step: int) -> tuple[np.ndarray, np.ndarray]:
            rng = np.random.default_rng([self.seed, step])
            scenes = [self.composer.scene(rng, SCENE_SIDE, network.TRAINED_LENGTHS) for _ in range(SCENES_PER_STEP)]
            return scene_batch(scenes, SCENE_SIDE, step)

        def stage(name: str, start: int, end: int, rate: float) -> list[float]:
            return fit(
                net,
                lambda step: batch_at(start + step),
                partial(scene_loss, net, self.device),
                Schedule(end - start, rate, self.seed, weight_decay=0.03),
                self.checkpoints / f"{name}.safetensors",
                self.identity,
                lambda done: progress((start + done * (end - start)) / steps),
            )

        scouting = max(1, steps // 8)
        losses = stage("scout", 0, scouting, 1e-3)
        self.composer.lures = _lures(Scanner(net, Context(wanted_device=self.device)), self.composer.photos.backgrounds)
        losses += stage("dense", scouting, steps, 1e-3)
        self.composer.lures = ()
        return net, losses

    def windows(self, steps: int, progress: Callable[[float], None]) -> tuple[windows.WindowNetwork, list[float]]:
        torch.manual_seed(self.seed)
        net = windows.WindowNetwork()
        net.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        is_egg = np.arange(WINDOWS_PER_STEP) % 5 < 2

        def batch_at(step: int) -> tuple[np.ndarray, np.ndarray]:
            rng = np.random.default_rng([self.seed, step, 1])
            views = [self.composer.window(rng, windows.SIDE, centred) for centred in is_egg]
            return np.stack([windows.standardised(one) for one in views]), is_egg

        schedule, path = Schedule(steps, 1e-3, self.seed, weight_decay=0), self.checkpoints / "windows.safetensors"
        loss_of = partial(windows.window_loss, net, self.device)
        return net, fit(net, batch_at, loss_of, schedule, path, self.identity, progress)


def scene_batch(scenes: Sequence[Scene], side: int, step: int, colour: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The network's inputs and targets."""
    inputs = [network.features(one.picture, colour) for one in scenes]
    inputs = [np.pad(one, [(0, side - one.shape[0]), (0, side - one.shape[1]), (0, 0)]) for one in inputs]
    wanted = [network.targets(side, one) for one in scenes]
    # In a small scene the network sees its own padding everywhere, which a whole field never shows.
    join = _in_fours if step % 2 else np.stack
    if step % 2:
        for at, one in enumerate(wanted):
            one[..., 3:] += np.array((at % 2, at % 4 // 2) * 2) * side
    return join(inputs), join(wanted)


def scene_loss(net: network.DenseNetwork, device: str, batch: tuple[np.ndarray, np.ndarray]) -> torch.Tensor:
    logits, boxes = net(network.as_batch(batch[0], device))
    return network.loss(logits, boxes, torch.from_numpy(batch[1]).to(device))


def _lures(scanner: Scanner, negatives: Sequence[np.ndarray]) -> list[CutOut]:
    """What the network takes for eggs in fields that have none, the most deceptive first."""
    found = []
    for grey in negatives:
        seen = scanner.scan(grey, *search_range(grey.shape), lambda _: None)
        large = oval_lengths(seen.boxes) > 32
        found += [(score, grey, box) for score, box in zip(seen.scores[large], seen.boxes[large], strict=True)]
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.column_stack([np.cos(turn), np.sin(turn)]) * 0.55
    return [
        CutOut(grey, (box[:2] + box[2:]) / 2 + circle * (box[2:] - box[:2]))
        for _, grey, box in sorted(found, key=lambda one: -one[0])[:LURES]
    ]


def _in_fours(squares: list[np.ndarray]) -> np.ndarray:
    """Each four squares joined into one of twice the side."""
    side, _, channels = squares[0].shape
    grid = np.reshape(squares, (-1, 2, 2, side, side, channels))
    return grid.transpose(0, 1, 3, 2, 4, 5).reshape(-1, 2 * side, 2 * side, channels)
