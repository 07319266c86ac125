"""DICOM images and segmentations. This package is imported lazily, because pydicom is slow to import."""
