"""DICOM images, segmentations and structure sets. pydicom parses; the stacking and the decoding are here."""
