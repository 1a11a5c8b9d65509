"""Writing drawn scans as DICOM, for the demo."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from cystviewer.analysis.display import shown
from cystviewer.core import Image


def item(**values: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def file_bytes(dataset: Dataset) -> bytes:
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


def _examination(kind: str, name: str, comment: str, day: str = "") -> dict[str, str]:
    uids = {key: uid.generate_uid(entropy_srcs=[key, name, day]) for key in ("StudyInstanceUID", "SeriesInstanceUID")}
    words = {"PatientName": name, "StudyDescription": f"Synthetic {kind}", "ImageComments": comment, "StudyDate": day}
    return {"SpecificCharacterSet": "ISO_IR 192", **words, **uids}


def ct_files(image: Image, name: str, comment: str, day: str = "") -> Iterator[bytes]:
    """Each slice of a stack of 16-bit HU, as the only series of a patient of that name on that day."""
    assert image.geometry and image.window
    geometry, (low, high) = image.geometry, image.window
    axes = [step / np.linalg.norm(step) for step in (geometry.col_step, geometry.row_step)]
    for frame, origin in enumerate(geometry.origins):
        dataset = item(
            SOPClassUID=uid.CTImageStorage,
            Modality="CT",
            SeriesDescription="Liver",
            InstanceNumber=frame + 1,
            ImagePositionPatient=origin.round(3).tolist(),
            ImageOrientationPatient=np.ravel(axes).round(6).tolist(),
            PixelSpacing=list(image.spacing_mm[1:]),
            SliceThickness=image.spacing_mm[0],
            RescaleSlope=1,
            RescaleIntercept=0,
            WindowCenter=(low + high) / 2,
            WindowWidth=high - low + 1,
            **_examination("CT", name, comment, day),
        )
        dataset.FrameOfReferenceUID = uid.generate_uid(entropy_srcs=[dataset.SeriesInstanceUID])
        dataset.set_pixel_data(image.read(frame)[..., 0], "MONOCHROME2", 16)
        yield file_bytes(dataset)


def ultrasound_bytes(image: Image, name: str, comment: str) -> bytes:
    """Its first frame, as the only image of a patient of that name."""
    (_, rows, cols, _), (_, row_mm, col_mm) = image.shape, image.spacing_mm
    dataset = item(SOPClassUID=uid.UltrasoundImageStorage, Modality="US", **_examination("ultrasound", name, comment))
    dataset.set_pixel_data(shown(image), "RGB" if image.rgb else "MONOCHROME2", 8)
    if row_mm and col_mm:
        dataset.SequenceOfUltrasoundRegions = [
            item(
                RegionSpatialFormat=1,
                RegionDataType=1,
                RegionFlags=0,
                RegionLocationMinX0=0,
                RegionLocationMinY0=0,
                RegionLocationMaxX1=cols - 1,
                RegionLocationMaxY1=rows - 1,
                PhysicalUnitsXDirection=3,
                PhysicalUnitsYDirection=3,
                PhysicalDeltaX=col_mm / 10,
                PhysicalDeltaY=row_mm / 10,
            )
        ]
    return file_bytes(dataset)
