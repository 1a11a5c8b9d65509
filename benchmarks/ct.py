"""A drawn CT with a header as long as a scanner's. It needs tests/ on the path, for the writer."""

from pathlib import Path

import numpy as np
from pydicom import dcmread, uid
from scans import item, positions, write_series

EXTRA = {
    "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
    "BitsStored": 12,
    "ReferencedImageSequence": [item(ReferencedSOPClassUID=uid.CTImageStorage, ReferencedSOPInstanceUID="1.2.3")],
    **dict.fromkeys(("Manufacturer", "InstitutionName", "StationName", "ProtocolName", "ConvolutionKernel"), "drawn"),
    **dict.fromkeys(("KVP", "TableHeight", "Exposure", "ExposureTime", "XRayTubeCurrent", "AcquisitionNumber"), 1),
}
PRIVATE_TAGS = 80


def write_ct(
    folder: Path, slices: int, syntax: str = uid.ExplicitVRLittleEndian, side: int = 512, **tags: object
) -> Path:
    """A body with noise inside a round field of view. Ten different slices take turns."""
    rng, (ys, xs) = np.random.default_rng(0), np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    body = np.where((xs / 0.85) ** 2 + (ys / 0.6) ** 2 < 1, 60, -990) - 50 * (np.hypot(xs - 0.2, ys) < 0.25)
    stock = (
        np.where(np.hypot(xs, ys) < 1, body + rng.normal(0, 10, (10, side, side)), -1024).clip(-1024).astype(np.int16)
    )
    write_series(folder / "stock", stock, spacing=(0.7, 0.7), syntax=syntax, **EXTRA, **tags)
    datasets = []
    for file in (folder / "stock").iterdir():
        block = (dataset := dcmread(file)).private_block(0x0019, "drawn", create=True)
        for at in range(PRIVATE_TAGS):
            block.add_new(at, "DS", "1.5")
        datasets.append(dataset)
        file.unlink()
    for at, place in enumerate(positions(slices, gap=1)):
        dataset = datasets[at % 10]
        dataset.InstanceNumber, dataset.ImagePositionPatient, dataset.SOPInstanceUID = (
            at,
            place.tolist(),
            uid.generate_uid(),
        )
        dataset.save_as(folder / f"I{at}")
    return folder
