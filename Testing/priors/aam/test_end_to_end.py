"""Both appearance methods through the public interfaces: train, save, load, segment and describe."""

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import localshapeseg
from localshapeseg import phantoms
from localshapeseg.cli import main
from localshapeseg.images.metrics import compare_masks
from localshapeseg.io import read_labels
from localshapeseg.phantoms.mugs import generate_mug


def compute_min_dice(labels, reference):
    return min(compare_masks(labels == value, reference == value, 1.0).dice for value in np.unique(reference)[1:])


def test_ica_with_learned_energy_segments_a_stack_without_rv_at_the_apex(tmp_path):
    cases = [phantoms.generate_mr_stack(seed) for seed in range(4)]
    localshapeseg.train(cases, base="none", method="aam-ica", effort="quick", steps=400).save(tmp_path / "ica.lss")
    model, case = localshapeseg.load(tmp_path / "ica.lss"), phantoms.generate_mr_stack(50)
    assert list(model.prior.mode_counts) == ["ica", "pca"]
    labels, reference = model.segment(case.scan).labels.voxels[0], case.labels.voxels[0]
    assert compute_min_dice(labels, reference) > 0.8
    apical_indices = np.flatnonzero(reference.any(axis=(1, 2)) & ~(reference == 1).any(axis=(1, 2)))
    assert (labels[apical_indices] == 2).any()
    assert (labels[apical_indices] == 1).sum() < 0.03 * (reference == 1).sum()


def test_pca_on_intensities_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    phantoms.write_phantoms("train", 4)
    image_directory, label_directory = phantoms.write_phantoms("test", 1, first_seed=50)
    for command in (
        "train train/images train/labels -o pca.lss --names rv=1,myocardium=2,lv=3 --method aam-pca --energy chan-vese",
        f"segment pca.lss {image_directory} -o output --jobs 1",
        "info pca.lss",
    ):
        assert main(command.split()) == 0
    assert "aam-pca" in capsys.readouterr().out
    with Image.open("pca_modes.png") as image:
        assert np.std(image) > 0
    [reference_path] = label_directory.iterdir()
    paths = tmp_path / "output" / reference_path.name, reference_path
    assert compute_min_dice(*(read_labels(path).voxels[0, 4:8] for path in paths)) > 0.85
    assert ",review," in (tmp_path / "output/summary.csv").read_text()  # template matching cannot find the slice range


def test_segments_a_noncardiac_shape():
    images = [sitk.GetImageFromArray(generate_mug(seed).astype(np.uint8)) for seed in range(11)]
    model = localshapeseg.train(images[:10], images[:10], method="aam-ica", energy="chan-vese")
    labels = model.segment(images[10]).labels.voxels[0, 0]
    assert compute_min_dice(labels, generate_mug(10).astype(int)) > 0.9


def test_volumes_are_rejected_before_training():
    with pytest.raises(localshapeseg.InputError, match="Appearance models are 2-D"):
        localshapeseg.train([phantoms.generate_ct_volume(0, spacing=4.0)], method="aam-pca")
