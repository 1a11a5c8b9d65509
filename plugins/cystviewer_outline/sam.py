"""SAM 2.1 tiny (Ravi et al., 2024) as evidence."""

import hashlib
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch

from cystviewer.core import Box, Click
from cystviewer.core.errors import blaming
from cystviewer.learning.gpu import inferring, to_host
from cystviewer.learning.weights import pretrained_weights
from cystviewer.models import Context
from cystviewer_outline.prompts import SIDE, View

_MEAN, _SD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255
AGREEMENT_SCALE = 0.1
"""A mask whose Dice with the expected shape is this much lower counts 1/e as much."""


class Sam:
    def __init__(self, name: str, context: Context) -> None:
        weights = pretrained_weights(name, context)
        with blaming(name, "the pretrained model cannot be loaded"):
            from transformers import Sam2Config, Sam2Model

            config = Sam2Config()  # its defaults are the tiny model's
            config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
            config.prompt_encoder_config.image_size = SIDE
            self._network = Sam2Model(config).eval()
            # The file also has the memory for videos.
            self._network.load_state_dict({key: weights[key] for key in self._network.state_dict()})

    def _on(self, device: str) -> Any:
        """Moving it takes as long as a click does, even to where it is."""
        return self._network if self._network.device == torch.device(device) else self._network.to(device)

    def encoded(self, view: View, context: Context) -> Any:
        key = ("sam", context.device, hashlib.blake2b(view.pixels.tobytes()).digest())
        if (found := context.cache.get(key)) is None:
            pixels = torch.from_numpy((view.pixels - _MEAN) / _SD).permute(2, 0, 1)[None]
            with inferring(context.device):
                levels = self._on(context.device).get_image_embeddings(pixels.to(context.device))
            found = context.cache[key] = [one.float() for one in levels]
        return found

    @torch.no_grad()
    def evidence(
        self, view: View, box: Box | None, clicks: Sequence[Click], expected: np.ndarray | None, context: Context
    ) -> np.ndarray:
        """SAM offers a part, an object and a whole. They are blended by how well each fits what is expected."""
        embeddings, prompts = self.encoded(view, context), {}
        if box:
            prompts["input_boxes"] = torch.tensor([[box.corners]])
        if clicks:
            prompts["input_points"] = torch.tensor([[[(one.x, one.y) for one in clicks]]], dtype=torch.float32)
            prompts["input_labels"] = torch.tensor([[[int(one.inside) for one in clicks]]])
        on_device = {name: value.to(context.device) for name, value in prompts.items()}
        answer = self._on(context.device)(image_embeddings=embeddings, multimask_output=True, **on_device)
        fields = np.array([cv2.resize(one, (SIDE, SIDE)) for one in to_host(answer.pred_masks[0, 0])])
        quality, masks = to_host(answer.iou_scores[0, 0]), fields > 0
        if expected is None:
            # A click means a lesion, and SAM is surest of the whole body.
            return fields[np.argmax(quality - 2 * np.maximum(masks.mean(axis=(1, 2)) - 0.25, 0))]
        shared = np.count_nonzero(masks & (expected > 0), axis=(1, 2))
        fit = 2 * shared / (np.count_nonzero(masks, axis=(1, 2)) + np.count_nonzero(expected > 0) + 1) + 0.2 * quality
        weights = np.exp((fit - fit.max()) / AGREEMENT_SCALE)
        return np.tensordot((weights / weights.sum()).astype(np.float32), fields, 1)
