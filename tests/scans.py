"""Synthetic DICOM, written with pydicom alone."""

import cv2
import imagecodecs
import numpy as np
from pydicom import Dataset, FileMetaDataset, config, uid
from pydicom.encaps import encapsulate

from cystviewer import Segment
from cystviewer.study.outlining import Outlining

AXIAL = (1, 0, 0, 0, 1, 0)
OBLIQUE = (0.8, 0.6, 0, -0.36, 0.48, 0.8)
SAGITTAL = (0, 1, 0, 0, 0, -1)
NAME = "Roe^Jane"
ENCODERS = {
    uid.JPEGLosslessSV1: lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=8 * frame.itemsize),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k", reversible=True),
    uid.JPEGBaseline8Bit: lambda frame: imagecodecs.jpeg8_encode(frame, 95),
}


def item(**values):
    dataset = Dataset()
    with config.disable_value_validation():
        for keyword, value in values.items():
            setattr(dataset, keyword, value)
    return dataset


def stable_uid(*parts):
    return uid.generate_uid(entropy_srcs=list(map(str, parts)))


def write_file(path, frames, syntax=uid.ExplicitVRLittleEndian, **tags):
    """`frames` is (frames, rows, cols), with a last axis for colour. A tag set to None is left out."""
    colour, bits = frames.ndim == 4, 8 * frames.itemsize
    defaults = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": stable_uid(path),
        "PatientName": NAME,
        "PatientID": "P-4711",
        "PatientBirthDate": "19610203",
        "PatientSex": "F",
        "StudyDate": "20240131",
        "StudyTime": "101500",
        "StudyID": "1",
        "AccessionNumber": "A-99",
        "StudyDescription": "Abdomen",
        "StudyInstanceUID": stable_uid("study", tags.get("PatientID"), tags.get("StudyDate")),
        "SeriesInstanceUID": stable_uid("series", path.parent, tags.get("SeriesNumber")),
        "SeriesNumber": 2,
        "Modality": "CT",
        "Rows": frames.shape[1],
        "Columns": frames.shape[2],
        "NumberOfFrames": len(frames) if len(frames) > 1 else None,
        "SamplesPerPixel": 3 if colour else 1,
        "PhotometricInterpretation": "RGB" if colour else "MONOCHROME2",
        "PlanarConfiguration": 0 if colour else None,
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": tags.get("BitsStored", bits) - 1,
        "PixelRepresentation": int(frames.dtype.kind == "i"),
    }
    dataset = item(**{keyword: value for keyword, value in (defaults | tags).items() if value is not None})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax == uid.RLELossless else syntax
    if syntax in ENCODERS:
        plain = frames if syntax == uid.JPEG2000Lossless else frames.view(f"u{frames.itemsize}")
        dataset.add_new("PixelData", "OB", encapsulate([ENCODERS[syntax](frame) for frame in plain], has_bot=False))
        dataset["PixelData"].is_undefined_length = True
    else:
        order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
        dataset.add_new(
            "PixelData", "OW" if bits > 8 else "OB", frames.astype(frames.dtype.newbyteorder(order)).tobytes()
        )
    if syntax == uid.RLELossless:
        dataset.compress(syntax, generate_instance_uid=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with config.disable_value_validation():
        dataset.save_as(path, enforce_file_format=True)
    return path


def positions(count, axes=AXIAL, gap=2.5, shear=0.0, depths=None, start=(-20, -30, 100)):
    """Along the normal, and moved down the frame by `shear` times the depth."""
    along_row, down = np.reshape(axes, (2, 3))
    depths = np.arange(count) * gap if depths is None else np.array(depths)
    return np.round(start + np.outer(depths, np.cross(along_row, down) + shear * down), 5)


def write_series(folder, values, axes=AXIAL, spacing=(0.8, 0.6), places=None, prefix="I", **tags):
    """HU as unsigned values with an intercept, in files whose names are not in order and have no ending."""
    places = positions(len(values), axes) if places is None else places
    names = np.random.default_rng(0).permutation(len(values))
    for at, (frame, place) in enumerate(zip(values, places, strict=True)):
        own = {
            "InstanceNumber": at + 1,
            "ImagePositionPatient": place.tolist(),
            "ImageOrientationPatient": list(axes),
            "PixelSpacing": list(spacing),
            "SliceThickness": 7,
            "FrameOfReferenceUID": stable_uid("space", tags.get("PatientID"), tags.get("StudyDate")),
            "RescaleSlope": 1,
            "RescaleIntercept": -1024,
            "WindowCenter": 50,
            "WindowWidth": 350,
        }
        write_file(folder / f"{prefix}{names[at]}", (frame[None] + 1024).astype(np.uint16), **own | tags)
    return folder


def noise(shape=(6, 21, 27), seed=0):
    return np.random.default_rng(seed).integers(-1000, 1500, shape, np.int16)


def ball(shape, centre, radius, spacing=(2.5, 0.8, 0.6)):
    """`centre` is in voxels, and `radius` in mm."""
    grid = np.ogrid[tuple(slice(size) for size in shape)]
    return sum(((axis - at) * step) ** 2 for axis, at, step in zip(grid, centre, spacing, strict=True)) <= radius**2


def belly(shape=(21, 96, 128), centre=(10, 44, 70), radius=15, seed=0):
    """A noisy body of 110 HU with a cyst of 10 HU, and the cyst's mask."""
    cyst, (rows, cols) = ball(shape, centre, radius), np.ogrid[-1 : 1 : shape[1] * 1j, -1 : 1 : shape[2] * 1j]
    values = np.where(cyst, 10, np.where(rows**2 + cols**2 < 0.9, 110, -980))
    return (values + np.random.default_rng(seed).normal(0, 8, shape)).astype(np.int16), cyst


def shapes(shape):
    """A ring with an island, a follicle that overlaps it, and an L on the last slice."""
    ring, follicle, corner = np.zeros((3, *shape), bool)
    ring[0 : min(2, shape[0]), 2:15, 3:18] = True
    ring[:, 5:12, 6:15] = False
    ring[0, 8, 10] = follicle[0, 3:7, 4:9] = corner[-1, 12:20, 20:22] = corner[-1, 18:20, 20:26] = True
    return {"ovary": ring, "卵泡 é": follicle, "corner": corner}


def outline(review, masks, entry=None, reviewed=True):
    own = Outlining(review, entry or next(iter(review.study.entries.values())))
    for label, mask in masks.items():
        own.paint(own.new(label), Segment.from_mask(label, mask))
    if reviewed:
        review.set_reviewed(own.entry)
    return own


def screen(frames=1, seed=0):
    """Frames with a name above a fan of speckle, and the pixels of the name."""
    rng, (ys, xs) = np.random.default_rng(frames + seed), np.ogrid[:243, :321]
    fan = (np.hypot(ys - 20, xs - 160) < 210) & (np.abs(xs - 160) < 0.7 * (ys - 20)) & (ys > 44)
    name = cv2.putText(
        np.zeros(fan.shape, np.uint8), "ROE JANE 1961-02-03", (6, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2
    )
    return np.maximum(rng.rayleigh(55, (frames, *fan.shape)).clip(0, 255) * fan, name).astype(np.uint8), name > 0


def write_ultrasound(path, frames=1, syntax=uid.ExplicitVRLittleEndian, **tags):
    """A `screen` at 0.3 mm a pixel. It returns the pixels of the name."""
    pixels, name = screen(frames)
    region = item(RegionSpatialFormat=1, RegionDataType=1, PhysicalUnitsXDirection=3, PhysicalUnitsYDirection=3)
    region.update(item(RegionLocationMinX0=0, RegionLocationMinY0=0, RegionLocationMaxX1=320, RegionLocationMaxY1=242))
    region.PhysicalDeltaX = region.PhysicalDeltaY = 0.03
    kind = uid.UltrasoundMultiFrameImageStorage if frames > 1 else uid.UltrasoundImageStorage
    own = {
        "Modality": "US",
        "SOPClassUID": kind,
        "SequenceOfUltrasoundRegions": [region],
        "FrameTime": 40,
        "SeriesNumber": 9,
    }
    write_file(path, pixels, syntax, **own | tags)
    return name
