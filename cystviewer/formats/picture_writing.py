"""Pictures that CystViewer has made, as files that keep their values and their scale."""

import io

import tifffile

from cystviewer.analysis.resampling import upright
from cystviewer.core import Image
from cystviewer.formats.volumes import nifti_bytes


def picture_file(image: Image, description: str = "") -> tuple[bytes, str]:
    """A file's content and suffix: NIfTI for a grey volume, and TIFF for the rest."""
    if image.shape[3] == 1 and (image.geometry or image.spacing_mm[0]):
        regular = upright(image)
        return nifti_bytes(regular.read_level(0)[..., 0], regular), ".nii.gz"
    return tiff_bytes(image, description), ".tif"


def tiff_bytes(image: Image, description: str = "") -> bytes:
    (frames, _, _, channels), (_, row_mm, col_mm) = image.shape, image.spacing_mm
    tifffile.imwrite(
        file := io.BytesIO(),
        image.read_level(0)[0 if frames == 1 else slice(None), ..., 0 if channels == 1 else slice(None)],
        photometric="rgb" if image.rgb else "miniswhite" if image.inverted else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        resolution=(10 / col_mm, 10 / row_mm) if row_mm and col_mm else None,
        resolutionunit="CENTIMETER" if row_mm and col_mm else "NONE",
        description=description,
        metadata=None,
    )
    return file.getvalue()
