"""Synthetic DICOM studies made from phantoms, and an assertion that compares a loaded image with its phantom."""

import tempfile
import warnings
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from localshapeseg import phantoms

PATIENT_NAME, PATIENT_ID = "Sécret^Sam", "ID-4711"
CYCLE_MS = 600.0


@cache
def generate_small_heart(phase_count=1, seed=3):
    """Return an oblique stack whose axes differ in length and spacing, so that any permutation is detected."""
    return phantoms.generate_mr_stack(seed, phase_count=phase_count, shape=(6, 46, 50), spacing=(12.0, 3.4, 3.2))


def round_to_int16(voxels):
    return np.rint(voxels).astype(np.int16)


def assert_same_voxels(actual, original, voxels=None):
    """Assert that `actual` equals `original` (or `voxels`, if given) at each patient position, in any axis order."""
    expected = round_to_int16(original.voxels) if voxels is None else voxels
    assert actual.voxels.size == expected.size
    indices = actual.grid.to_index(original.grid.to_patient(np.indices(original.grid.shape).reshape(3, -1).T))
    np.testing.assert_allclose(indices, np.rint(indices), atol=0.06)
    assert indices.min() > -0.5
    sampled = actual.voxels[:, *np.rint(indices).astype(int).T]
    np.testing.assert_allclose(sampled, expected.reshape(len(expected), -1), atol=1e-3)


def create_dataset(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def format_decimals(values):
    return [f"{value:.6f}" for value in np.ravel(values)]


def create_classic_datasets(scan, *, series=5, study="1.2.3.4", series_per_slice=False, **attributes):
    """Return a dataset for each slice and phase, in slice-major order. The heart rate varies between slices."""
    grid, datasets = scan.grid, []
    for slice_index in range(grid.shape[0]):
        for phase, voxels in enumerate(round_to_int16(scan.voxels)):
            series_number = series + slice_index * series_per_slice
            dataset = create_dataset(
                SpecificCharacterSet="ISO_IR 100",
                SOPClassUID=uid.MRImageStorage,
                SOPInstanceUID=uid.generate_uid(),
                StudyInstanceUID=study,
                SeriesInstanceUID=f"{study}.{series_number}",
                FrameOfReferenceUID=f"{study}.0",
                SeriesNumber=series_number,
                SeriesDescription=f"cine_sax_b{slice_index + 1}" if series_per_slice else "cine_sax",
                InstanceNumber=len(datasets) + 1,
                ImageType=["ORIGINAL", "PRIMARY", "M"],
                Modality="MR",
                PatientName=PATIENT_NAME,
                PatientID=PATIENT_ID,
                ImagePositionPatient=format_decimals(grid.to_patient([slice_index, 0, 0])),
                ImageOrientationPatient=format_decimals(grid.steps[:0:-1] / grid.spacing[:0:-1, None]),
                PixelSpacing=format_decimals(grid.spacing[1:]),
                SliceThickness=format_decimals(0.75 * grid.spacing[0])[0],
                Rows=grid.shape[1],
                Columns=grid.shape[2],
                SamplesPerPixel=1,
                PhotometricInterpretation="MONOCHROME2",
                BitsAllocated=16,
                BitsStored=16,
                HighBit=15,
                PixelRepresentation=1,
                PixelData=voxels[slice_index].tobytes(),
            )
            if len(scan.voxels) > 1:
                cycle_ms = CYCLE_MS * (1 + 0.04 * (slice_index % 3 - 1))
                dataset.TriggerTime = format_decimals(cycle_ms * phase / len(scan.voxels))[0]
            dataset.update(attributes)
            datasets.append(dataset)
    return datasets


def create_enhanced_dataset(datasets):
    """Merge classic `datasets` into one enhanced multi-frame dataset."""
    merged = deepcopy(datasets[0])
    merged.SOPClassUID, merged.NumberOfFrames = uid.EnhancedMRImageStorage, len(datasets)
    merged.PixelData = b"".join(dataset.PixelData for dataset in datasets)
    merged.SharedFunctionalGroupsSequence = [
        create_dataset(
            PlaneOrientationSequence=[create_dataset(ImageOrientationPatient=merged.ImageOrientationPatient)],
            PixelMeasuresSequence=[
                create_dataset(PixelSpacing=merged.PixelSpacing, SliceThickness=merged.SliceThickness)
            ],
        )
    ]
    merged.PerFrameFunctionalGroupsSequence = [
        create_dataset(
            PlanePositionSequence=[create_dataset(ImagePositionPatient=dataset.ImagePositionPatient)],
            CardiacSynchronizationSequence=[
                create_dataset(NominalCardiacTriggerDelayTime=float(dataset.TriggerTime), RRIntervalTimeNominal=750.0)
            ],
        )
        for dataset in datasets
    ]
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness", "TriggerTime"):
        del merged[keyword]
    return merged


def write_datasets(datasets, directory, *, name="IM{:04}", syntax=uid.ExplicitVRLittleEndian, has_preamble=True):
    """Write `datasets` under shuffled file names, and return `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    for file_number, dataset in zip(np.random.default_rng(0).permutation(len(datasets)), datasets, strict=True):
        dataset.file_meta = FileMetaDataset()
        if has_preamble:
            dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax
            dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
            dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
        with warnings.catch_warnings(action="ignore"):  # the API that both pydicom 2 and 3 accept
            dataset.is_little_endian, dataset.is_implicit_VR = syntax.is_little_endian, syntax.is_implicit_VR
            if syntax.is_compressed:
                _compress_pixels(dataset, syntax)
            dataset.save_as(directory / name.format(file_number), write_like_original=not has_preamble)
    return directory


def _compress_pixels(dataset, syntax):
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
        return
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "compressed.dcm")
        compressor = {uid.JPEGLosslessSV1: "JPEG", uid.JPEG2000Lossless: "JPEG2000"}[syntax]
        sitk.WriteImage(sitk.GetImageFromArray(dataset.pixel_array), file, useCompression=True, compressor=compressor)
        compressed = pydicom.dcmread(file)
    assert compressed.file_meta.TransferSyntaxUID == syntax
    dataset["PixelData"], dataset.file_meta.TransferSyntaxUID = compressed["PixelData"], syntax


def iterate_frames(items, phase_count):
    """Yield (slice index, phase index, item) for `items` in the order of `create_classic_datasets`."""
    for index, item in enumerate(items):
        yield *divmod(index, phase_count), item
