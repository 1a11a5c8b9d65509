"""Changes to training pictures, as the first paper makes them for each modality."""

import cv2
import numpy as np


def _turned(picture: np.ndarray, degrees: float) -> np.ndarray:
    centre = ((len(picture) - 1) / 2,) * 2
    return cv2.warpAffine(picture, cv2.getRotationMatrix2D(centre, degrees, 1), picture.shape)


def augmented(picture: np.ndarray, modality: str | None, rng: np.random.Generator) -> np.ndarray:
    """CT stays as it is. A picture of unknown kind is only turned a little."""
    if modality == "CT":
        return picture
    if modality != "US":
        return _turned(picture, rng.uniform(-1, 1) * (45 if modality == "MR" else 15))
    kernel = (int(rng.choice((3, 5))),) * 2
    changes = (
        lambda: picture,
        lambda: _turned(picture, float(rng.choice((45, 90)))),
        lambda: cv2.flip(picture, int(rng.integers(-1, 2))),
        lambda: cv2.blur(picture, kernel),
        lambda: cv2.GaussianBlur(picture, kernel, 0),
        lambda: (picture * np.float32(rng.uniform(0.8, 1.2))).clip(0, 255),
    )
    return changes[rng.integers(len(changes))]()
