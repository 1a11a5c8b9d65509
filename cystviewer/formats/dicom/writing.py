"""Writing a drawn ultrasound as DICOM, for the demo."""

import io
from typing import Any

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


def ultrasound_bytes(image: Image, name: str, comment: str) -> bytes:
    """Its first frame, as the only image of a patient of that name."""
    (_, rows, cols, _), (_, row_mm, col_mm) = image.shape, image.spacing_mm
    dataset = item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=uid.UltrasoundImageStorage,
        Modality="US",
        PatientName=name,
        StudyDescription="Synthetic ultrasound",
        ImageComments=comment,
        **{key: uid.generate_uid(entropy_srcs=[key, name]) for key in ("StudyInstanceUID", "SeriesInstanceUID")},
    )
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
