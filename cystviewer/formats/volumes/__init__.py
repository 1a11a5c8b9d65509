"""NIfTI and NRRD: arrays on a regular grid in the patient."""

from cystviewer.formats.volumes.nifti import nifti_bytes
from cystviewer.formats.volumes.nrrd import nrrd_bytes
from cystviewer.formats.volumes.reading import SUFFIXES, data_path, is_volume, open_volume, read_header

__all__ = ["SUFFIXES", "data_path", "is_volume", "nifti_bytes", "nrrd_bytes", "open_volume", "read_header"]
