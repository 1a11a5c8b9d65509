"""Masks in and out: DICOM SEG, RTSTRUCT, NIfTI, NRRD, pictures and COCO."""
