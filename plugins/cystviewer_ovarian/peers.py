"""The methods that the paper compares with."""

import cv2
import numpy as np
from skimage.segmentation import watershed
from torch import Tensor, nn

from cystviewer.analysis.mask_tools import without_holes
from cystviewer.analysis.scan_area import scan_area
from cystviewer.core import CystViewerError, Image
from cystviewer.learning.backbones import MobileNetV4Small
from cystviewer.learning.dino import MEAN, SD
from cystviewer.learning.weights import pretrained_weights
from cystviewer.models import Context
from cystviewer_ovarian.networks import Output


class Peer(nn.Module):
    """PSPNet or DeepLabv3+ from segmentation-models-pytorch, on an ImageNet MobileNetV4."""

    def __init__(self, architecture: str, context: Context | None) -> None:
        super().__init__()
        try:
            import segmentation_models_pytorch as smp
        except ImportError as error:
            raise CystViewerError(f'{architecture} needs a further package: pip install ".[compare]"') from error
        depth = {"encoder_depth": 4} if architecture == "pspnet" else {}
        upsampling = {"upsampling": 16} if architecture == "pspnet" else {}
        self.network = smp.create_model(architecture, "tu-mobilenetv4_conv_small", None, **depth, **upsampling)
        if context:
            published = pretrained_weights(MobileNetV4Small.DOWNLOAD, context)
            encoder = self.network.encoder.model
            encoder.load_state_dict({key: published[key] for key in encoder.state_dict()})

    def forward(self, pixels: Tensor) -> Output:
        return Output(self.network((pixels[:, [0, 0, 1]] - MEAN) / SD))


def _darkest_region(dark: np.ndarray, area: np.ndarray) -> np.ndarray:
    """The largest dark region that is least open to the fan's edge, since shadows and the far field are dark too."""
    opened = cv2.morphologyEx(
        (dark & area).view(np.uint8), cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
    )
    count, parts = cv2.connectedComponents(opened)
    rim = area & ~(cv2.erode(area.view(np.uint8), np.ones((9, 9), np.uint8), borderValue=0) > 0)
    merit = np.bincount(parts.ravel(), minlength=count) / (1 + np.bincount(parts[rim], minlength=count) / 30)
    return without_holes(parts == 1 + merit[1:].argmax()) if count > 1 else np.zeros_like(area)


def classical(method: str, channels: np.ndarray, gtf: bool) -> np.ndarray:
    """Each looks for a dark region, which is what a cyst mostly is."""
    pixels, area = np.ascontiguousarray(channels[..., int(gtf)]), scan_area(Image.from_array(channels[..., 0]))
    area = area if area.any() else np.ones_like(area)
    if method == "threshold":
        nearby = cv2.blur(pixels * area.astype(np.float32), (129, 129)) / (
            cv2.blur(area.astype(np.float32), (129, 129)) + 1e-6
        )
        return _darkest_region(pixels < 0.85 * nearby, area)
    values = pixels[area].astype(np.float32)
    centres = np.percentile(values, (17, 50, 83))
    for _ in range(20):
        nearest = np.digitize(values, (centres[1:] + centres[:-1]) / 2)
        centres = np.array([values[nearest == at].mean() if (nearest == at).any() else centres[at] for at in range(3)])
    found = _darkest_region(pixels < centres[:2].mean(), area)
    if method == "kmeans" or not found.any():
        return found
    depth, away = (cv2.distanceTransform(one.view(np.uint8), cv2.DIST_L2, 5) for one in (found, ~found))
    markers = 2 * (depth > depth.max() / 2) + ((away > depth.max() / 2) | ~area)
    return watershed(cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)), markers.clip(0, 2)) == 2
