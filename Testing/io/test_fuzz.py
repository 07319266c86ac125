"""A mutated file is either read as a valid object or rejected with an InputError.

The mutations are seeded. Set LSS_FUZZ_ROUNDS for a longer search.
"""

import json
import os
import re
import warnings
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import localshapeseg
from localshapeseg.datasets import find_cases
from localshapeseg.errors import InputError, InputWarning
from localshapeseg.io import read_labels, read_scan, write_labels, write_scan
from support.archives import repack_archive, unpack_archive
from support.dicom_studies import create_classic_datasets, create_enhanced_dataset, generate_small_heart, write_datasets
from support.image_files import replace_grid, write_seg_nrrd

ROUND_COUNT = int(os.environ.get("LSS_FUZZ_ROUNDS", "150"))
TEXT_TOKENS = [
    "",
    "0",
    "-1",
    "2",
    "99999999999999999999",
    "1e308",
    "1e-300",
    "nan",
    "none",
    "list",
    "(",
    '"',
    "\n",
    "²",
    "\0",
]
BYTE_PATTERNS = [b"\0" * 4, b"\xff" * 4, b"\xff\xff\x7f\x7f", b"\0\0\x80\x7f", b"\x01\0", b"\xff\x7f", b"\0\x80"]
JSON_VALUES = [None, True, 0, -1, 3, 10**9, 10**400, 1e-300, 1e300, float("nan"), "", "array_0", [], [[]], {}]


@pytest.fixture(autouse=True)
def allow_only_input_warnings(assert_clean_output):
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", InputWarning)
        yield


def generate_mutants(original, path, *, header_size, text=False, round_count=ROUND_COUNT):
    """Write and yield `path` `round_count` times, with mutations in the first `header_size` bytes of `original`."""
    for seed in range(round_count):
        random, content = Random(seed), original
        for _ in range(random.choice([1, 1, 2, 4])):
            start = random.randrange(header_size)
            if text and random.random() < 0.8:
                token_matches = list(
                    re.finditer(random.choice([rb"[\w.-]+", rb"[\d.-]+", rb".*\n"]), content[:header_size])
                )
                replacement = random.choice([random.choice(TEXT_TOKENS).encode(), random.choice(token_matches)[0]])
                start, end = random.choice(token_matches).span()
            else:
                replacement = random.choice([random.choice(BYTE_PATTERNS), random.randbytes(1), random.randbytes(4)])
                end = start + len(replacement)
            content = content[:start] + replacement + content[end:]
        path.write_bytes(content[: random.randrange(len(content))] if random.random() < 0.05 else content)
        yield path


def count_valid_files(read_file, paths):
    valid_count = 0
    for path in paths:
        with suppress(InputError):
            volume = read_file(path)
            assert volume.voxels.shape[1:] == volume.grid.shape
            assert np.isfinite(volume.voxels).all() and np.isfinite(volume.grid.steps).all()
            assert volume.grid.voxel_ml > 0
            if read_file is read_labels:
                values = [structure.value for structure in volume.structures]
                assert values == sorted(set(values)) and set(np.unique(volume.voxels)) <= {0, *values}
            valid_count += 1
    return valid_count


def crop_volume(volume):
    return replace(replace_grid(volume, shape=(3, 12, 14)), voxels=volume.voxels[:2, 2:5, 17:29, 18:32].copy())


@pytest.mark.parametrize("extension", [".nii", ".seq.nrrd"])
def test_image_headers(tmp_path, extension):
    path = tmp_path / f"a{extension}"
    write_scan(crop_volume(generate_small_heart(4).scan), path)
    original, text = path.read_bytes(), extension != ".nii"
    header_size = original.index(b"\n\n") if text else 352
    assert (
        0
        < count_valid_files(
            read_scan, generate_mutants(original, path, header_size=header_size, text=text, round_count=3 * ROUND_COUNT)
        )
        < 3 * ROUND_COUNT
    )


@pytest.mark.parametrize("has_layers", [False, True])
def test_segmentation_headers(tmp_path, has_layers):
    labels, path = crop_volume(generate_small_heart().labels), tmp_path / "a.seg.nrrd"
    if has_layers:
        write_seg_nrrd(path, labels.grid, [("a", 0, 1, labels.voxels[0] > 1), ("b", 1, 1, labels.voxels[0] > 2)])
    else:
        write_labels(labels, path)
    paths = generate_mutants(
        path.read_bytes(), path, header_size=path.read_bytes().index(b"\n\n"), text=True, round_count=3 * ROUND_COUNT
    )
    assert 0 < count_valid_files(read_labels, paths) < 3 * ROUND_COUNT


@pytest.mark.parametrize("kind", ["classic", "enhanced", "segmentation"])
def test_dicom_headers(tmp_path, kind):
    case = generate_small_heart(4)
    datasets = create_classic_datasets(crop_volume(case.scan))
    path = write_datasets([create_enhanced_dataset(datasets)] if kind == "enhanced" else datasets, tmp_path) / "IM0000"
    if kind == "segmentation":
        scan, path = read_scan(tmp_path), tmp_path / "a.dcm"
        path = write_labels(read_labels(crop_volume(case.labels), like=scan), path, scan=scan)[0]
    paths = generate_mutants(path.read_bytes(), path, header_size=path.read_bytes().rindex(b"\xe0\x7f\x10\x00"))
    read_file = read_labels if kind == "segmentation" else lambda path: read_scan(path.parent)
    assert 0 < count_valid_files(read_file, paths) < ROUND_COUNT


def test_dataset_json(tmp_path):
    write_scan(crop_volume(generate_small_heart().scan), tmp_path / "imagesTr" / "a.nii")
    write_labels(crop_volume(generate_small_heart().labels), tmp_path / "labelsTr" / "a.nii")
    text = json.dumps({"labels": {"background": 0, "rv": 1, "2": "wall", "lv": [3]}, "modality": {"0": "MR"}}, indent=0)
    paths = generate_mutants(text.encode(), tmp_path / "dataset.json", header_size=len(text), text=True)
    assert 0 < count_valid_files(lambda path: find_cases(path.parent)[0].labels, paths) < ROUND_COUNT


def test_corrupted_model_file_is_rejected_or_equivalent(tmp_path, stack_model):
    path = tmp_path / "a.lss"
    stack_model.save(path)
    original = path.read_bytes()
    for seed in range(ROUND_COUNT // 3):
        random, content = Random(seed), bytearray(original)
        edge_offset = random.randrange(-3000, 3000)  # the ZIP headers and central directory
        content[random.choice([edge_offset, random.randrange(len(content))])] ^= 1 << random.randrange(8)
        path.write_bytes(content)
        with suppress(InputError):
            assert localshapeseg.load(path).identity == stack_model.identity


def iter_json_entries(node):
    """Yield each (container, key) of a JSON tree."""
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from iter_json_entries(child)


def generate_modified_archives(model, path):
    """Yield well-formed archives with one value or array of the model replaced."""
    model.save(path)
    manifest, arrays = unpack_archive(path.read_bytes())
    for seed in range(ROUND_COUNT):
        random, modified_manifest, modified_arrays = Random(seed), deepcopy(manifest), dict(arrays)
        if random.random() < 0.7:
            container, key = random.choice(list(iter_json_entries(modified_manifest)))
            container[key] = random.choice(JSON_VALUES)
        else:
            array = arrays[name := random.choice(list(arrays))]
            changes = [
                array[None],
                array[..., :0],
                array[1:],
                array.T,
                array > 0,
                0 * array,
                array * np.nan,
                np.ones(()),
            ]
            modified_arrays[name] = random.choice(changes)
        yield repack_archive(path, modified_manifest, modified_arrays)


def test_modified_model_is_rejected_or_can_be_described(tmp_path, stack_model):
    rejected_count = 0
    for path in generate_modified_archives(stack_model, tmp_path / "a.lss"):
        try:
            assert localshapeseg.load(path).describe()
        except InputError:
            rejected_count += 1
    assert rejected_count > ROUND_COUNT / 2
