import gzip
import subprocess
import sys
from dataclasses import replace

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation

from localshapeseg.errors import InputError, InputWarning, OutputError, UsageError
from localshapeseg.images.grid import Grid
from localshapeseg.images.itk import from_itk, to_itk
from localshapeseg.images.volumes import Scan
from localshapeseg.io import read_labels, read_scan, write_labels, write_scan
from support.dicom_studies import assert_same_voxels, generate_small_heart, round_to_int16
from support.image_files import create_nifti_image, create_nrrd_header, get_ras_affine, save_nifti_image, shear_grid

EXTENSIONS = [".nii.gz", ".nii", ".nrrd", ".mha"]


@pytest.fixture
def stack():
    return replace(generate_small_heart().scan, voxels=round_to_int16(generate_small_heart().scan.voxels))


@pytest.fixture
def cine():
    return replace(
        generate_small_heart(8).scan,
        voxels=round_to_int16(generate_small_heart(8).scan.voxels),
        times_ms=tuple(range(0, 800, 100)),
    )


@pytest.mark.parametrize("extension", [*EXTENSIONS, ".NII.GZ", ".Nrrd", ".MHA"])
@pytest.mark.parametrize("source", ["stack", "cine"])
def test_round_trip_on_a_unicode_path(tmp_path, request, source, extension):
    scan, path = request.getfixturevalue(source), tmp_path / "Müller 心脏" / "é 1" / f"Straße v1.2{extension}"
    write_scan(scan, path)
    actual = read_scan(path)
    assert_same_voxels(actual, scan)
    assert actual.name == "Straße v1.2"
    assert list(path.parent.iterdir()) == [path]
    if source == "cine" and extension.lower() != ".mha":
        assert actual.times_ms == pytest.approx(scan.times_ms)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_geometry_matches_itk_for_any_rotation_and_reflection(tmp_path, stack, extension):
    rotations = [*Rotation.random(8, random_state=0).as_matrix(), *Rotation.create_group("O").as_matrix()]
    for index, rotation in enumerate(rotations):
        grid = Grid((2, 3, 4), np.diag([(-1) ** index * 5, 2, 1.5]) @ rotation, np.array([10.0, -20, 300]))
        scan = Scan(stack.voxels[:, :2, :3, :4], grid)
        write_scan(scan, tmp_path / f"output{extension}")
        assert from_itk(sitk.ReadImage(tmp_path / f"output{extension}"))[1].is_aligned_with(grid)
        if extension == ".nii":
            np.testing.assert_allclose(nib.load(tmp_path / "output.nii").get_qform(), get_ras_affine(grid), atol=2e-3)
        sitk.WriteImage(to_itk(scan), tmp_path / f"itk{extension}")
        assert_same_voxels(read_scan(tmp_path / f"itk{extension}"), scan)


@pytest.mark.parametrize("extension", [*EXTENSIONS, ".png"])
def test_2d_image_keeps_its_dimension_and_spacing(tmp_path, stack, extension):
    image = sitk.GetImageFromArray(stack.voxels[0, 3].clip(0).astype(np.uint16))
    image.SetSpacing((0.5, 2.0))
    write_scan(read_scan(image), tmp_path / f"a{extension}")
    for actual in (sitk.ReadImage(tmp_path / f"a{extension}"), to_itk(read_scan(tmp_path / f"a{extension}"))):
        assert (actual.GetSize(), actual.GetSpacing()) == (image.GetSize(), pytest.approx((0.5, 2.0)))
        np.testing.assert_array_equal(sitk.GetArrayFromImage(actual), sitk.GetArrayFromImage(image))


def test_metaimage_with_detached_data(tmp_path, stack):
    (tmp_path / "plain").mkdir()
    sitk.WriteImage(to_itk(stack), tmp_path / "plain" / "a.mhd")
    directory = (tmp_path / "plain").rename(tmp_path / "Müller 心脏")
    assert_same_voxels(read_scan(directory / "a.mhd"), stack)
    (directory / "a.raw").unlink()
    with pytest.raises(InputError, match=r"a\.mhd: The file is damaged"):
        read_scan(directory / "a.mhd")


def test_fourth_axis_is_time_unless_singleton(tmp_path, stack, cine):
    assert_same_voxels(read_scan(save_nifti_image(create_nifti_image(cine), tmp_path)), cine)
    assert_same_voxels(read_scan(save_nifti_image(create_nifti_image(stack, stack.voxels.T), tmp_path)), stack)
    assert_same_voxels(
        read_scan(save_nifti_image(create_nifti_image(cine, cine.voxels.T[:, :, :, None]), tmp_path)), cine
    )
    assert_same_voxels(read_scan(to_itk(cine)), cine)
    assert read_scan(save_nifti_image(create_nifti_image(cine), tmp_path)).times_ms is None


@pytest.mark.parametrize("order", [[[0, -1], [1, 1], [2, 1]], [[2, 1], [0, -1], [1, -1]]])
def test_flipped_and_permuted_axes(tmp_path, stack, order):
    assert_same_voxels(
        read_scan(save_nifti_image(create_nifti_image(stack).as_reoriented(np.array(order)), tmp_path)), stack
    )


def test_nifti_variants(tmp_path, stack):
    assert_same_voxels(
        read_scan(save_nifti_image(create_nifti_image(stack, image_class=nib.Nifti2Image), tmp_path)), stack
    )
    assert_same_voxels(
        read_scan(save_nifti_image(create_nifti_image(stack, image_class=nib.Nifti1Pair), tmp_path, "pair.hdr")), stack
    )
    assert_same_voxels(
        read_scan(save_nifti_image(create_nifti_image(stack, header=nib.Nifti1Header(endianness=">")), tmp_path)), stack
    )
    assert_same_voxels(
        read_scan(
            save_nifti_image(create_nifti_image(stack), tmp_path, "plain.nii").rename(tmp_path / "unpacked.nii.gz")
        ),
        stack,
    )
    image = create_nifti_image(stack)
    image.header.set_slope_inter(0.5, -100)
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"some text"))
    assert_same_voxels(read_scan(save_nifti_image(image, tmp_path)), stack, stack.voxels * 0.5 - 100)
    image = create_nifti_image(stack)
    image.set_qform(image.affine, code=1)
    image.set_sform(None, code=0)
    assert_same_voxels(read_scan(save_nifti_image(image, tmp_path)), stack)


def test_qform_with_zero_qfac_and_unnormalized_quaternion_matches_itk(tmp_path, stack):
    path = save_nifti_image(create_nifti_image(stack), tmp_path, "a.nii")
    content = path.read_bytes()
    header = nib.Nifti1Header(content[:348])
    header["qform_code"], header["sform_code"], header["pixdim"][0] = 1, 0, 0
    header["quatern_b"], header["quatern_c"], header["quatern_d"] = 0.6, 0.80001, 0
    path.write_bytes(header.binaryblock + content[348:])
    assert read_scan(path).grid.is_aligned_with(from_itk(sitk.ReadImage(path))[1])


def test_nifti_data_types(tmp_path, stack):
    intensities = (stack.voxels[0].T // 4).astype(np.uint8)
    rgb = np.rec.fromarrays([intensities] * 3, names="R,G,B")
    assert_same_voxels(
        read_scan(save_nifti_image(create_nifti_image(stack, rgb), tmp_path)), stack, intensities.T[None]
    )
    with pytest.raises(InputError, match="not real numbers"):
        read_scan(save_nifti_image(create_nifti_image(stack, intensities.astype(np.complex64)), tmp_path))


@pytest.mark.parametrize("extension", [".nii.gz", ".nrrd"])
def test_output_bytes_do_not_depend_on_time_or_filename(tmp_path, cine, extension, monkeypatch):
    write_scan(cine, tmp_path / f"a{extension}")
    monkeypatch.setattr("time.time", lambda: 1e9)
    write_scan(cine, tmp_path / f"b{extension}")
    assert (tmp_path / f"a{extension}").read_bytes() == (tmp_path / f"b{extension}").read_bytes()


@pytest.mark.parametrize(("unit", "mm_per_unit"), [("meter", 1000), ("micron", 0.001)])
def test_nifti_units(tmp_path, stack, unit, mm_per_unit):
    image = nib.Nifti1Image(stack.voxels[0].T, np.diag([1 / mm_per_unit] * 3 + [1]) @ get_ras_affine(stack.grid))
    image.header.set_xyzt_units(unit)
    assert_same_voxels(read_scan(save_nifti_image(image, tmp_path)), stack)


def test_spacing_in_the_wrong_unit_is_rejected(stack):
    for factor in (1000, 0.001):
        with pytest.raises(InputError, match="wrong unit"):
            read_scan(replace(stack, grid=replace(stack.grid, steps=stack.grid.steps * factor)))


def test_unit_sform_takes_spacing_from_pixdim(tmp_path, stack):
    image = nib.Nifti1Image(stack.voxels[0].T, np.diag([-1, -1, 1, 1]))
    image.header.set_zooms((1.5, 1.5, 10))
    assert read_scan(save_nifti_image(image, tmp_path)).grid.is_aligned_with(
        Grid.from_spacing(stack.grid.shape, (10, 1.5, 1.5))
    )


@pytest.mark.parametrize(("code", "expected_form"), [(1, "sform"), (2, "qform")])
def test_conflicting_qform_and_sform_are_resolved_as_in_itk(tmp_path, stack, code, expected_form):
    image = create_nifti_image(stack)
    image.set_qform(np.diag([-1, 1, 1, 1]) @ image.affine, code=1)
    image.set_sform(get_ras_affine(stack.grid), code=code)
    with pytest.warns(InputWarning, match=f"The {expected_form} is used"):
        scan = read_scan(save_nifti_image(image, tmp_path))
    assert scan.grid.is_aligned_with(from_itk(sitk.ReadImage(tmp_path / "scan.nii.gz"))[1])


def test_shear_from_rounding_changes_nothing(tmp_path, stack):
    scan = read_scan(save_nifti_image(create_nifti_image(shear_grid(stack, 0.001)), tmp_path))
    assert_same_voxels(scan, stack)
    write_scan(scan, tmp_path / "out.nii.gz")
    assert read_scan(tmp_path / "out.nii.gz").grid.is_aligned_with(scan.grid)


def test_real_shear_is_resampled_and_keeps_volumes(tmp_path):
    labels = shear_grid(generate_small_heart().labels, np.tan(np.radians(10)))
    with pytest.warns(InputWarning, match="sheared by 10.0 degrees"):
        scan = read_scan(
            save_nifti_image(create_nifti_image(labels, 100 * (labels.voxels[0].T == 3).astype(np.float32)), tmp_path)
        )
    resampled = read_labels(labels, like=scan)
    expected_ml = (labels.voxels == 3).sum() * labels.grid.voxel_ml
    assert scan.voxels.sum() / 100 * scan.grid.voxel_ml == pytest.approx(expected_ml, rel=0.01)
    assert ((scan.voxels > 50) == (resampled.voxels == 3)).mean() > 0.999


def test_nonfinite_voxels_are_filled(tmp_path, stack):
    voxels = stack.voxels[0].T.astype(np.float32)
    voxels[[0, 5, 20, 21, 30], 20, 3], voxels[9, 9, 0] = np.nan, np.inf
    with pytest.warns(InputWarning, match="scan.nii.gz: 6 voxels are NaN or infinite"):
        scan = read_scan(save_nifti_image(create_nifti_image(stack, voxels), tmp_path))
    assert np.isfinite(scan.voxels).all()
    assert np.count_nonzero(scan.voxels != stack.voxels) <= 6
    with pytest.raises(InputError, match="all are NaN"):
        read_scan(save_nifti_image(create_nifti_image(stack, voxels * np.nan), tmp_path))


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
@pytest.mark.parametrize(("axis", "kind"), [(0, "list"), (3, "list"), (3, "time"), (0, "vector")])
def test_nrrd_sequences(tmp_path, cine, encoding, axis, kind):
    kinds = ["domain"] * 3
    kinds.insert(axis, kind)
    header = create_nrrd_header(cine.grid, kinds) | {
        "encoding": encoding,
        "MultiVolume.FrameLabels": "0,90,180,270,360,450,540,630",
    }
    nrrd.write(str(tmp_path / "a.seq.nrrd"), np.moveaxis(cine.voxels.T, 3, axis), header, compression_level=1)
    scan = read_scan(tmp_path / "a.seq.nrrd")
    assert_same_voxels(scan, cine)
    assert (scan.name, scan.times_ms[1]) == ("a", 90)


def test_nrrd_variants(tmp_path, stack, cine):
    ras_grid_in_meters = Grid(
        stack.grid.shape, *(part * [-1e-3, -1e-3, 1e-3] for part in (stack.grid.steps, stack.grid.origin))
    )
    for space in ("RAS", "right-anterior-superior"):
        header = create_nrrd_header(ras_grid_in_meters, ["domain"] * 3) | {"space": space, "space units": ["m"] * 3}
        nrrd.write(str(tmp_path / "a.nhdr"), stack.voxels[0].T.astype(">i2"), header)
        assert_same_voxels(read_scan(tmp_path / "a.nhdr"), stack)
    (tmp_path / "a.raw.gz").unlink()
    with pytest.raises(InputError, match=r"a\.raw\.gz does not exist"):
        read_scan(tmp_path / "a.nhdr")
    sitk.WriteImage(to_itk(cine), tmp_path / "itk.nrrd")
    assert_same_voxels(read_scan(tmp_path / "itk.nrrd"), cine)
    nrrd.write(
        str(tmp_path / "t.nrrd"), cine.voxels[:, 0].T, {"kinds": ["space", "space", "time"], "spacings": [2, 3, 9]}
    )
    scan = read_scan(tmp_path / "t.nrrd")
    assert (scan.voxels.shape, scan.grid.spacing.tolist()) == ((8, 1, 46, 50), [1, 3, 2])


@pytest.mark.parametrize("skip_fields", ["byte skip: 11", "byte skip: -1", "line skip: 1\nbyte skip: 4"])
def test_nrrd_line_skip_and_byte_skip(tmp_path, stack, skip_fields):
    (tmp_path / "other").write_bytes(b"a line\nmore" + stack.voxels.astype("<i2").tobytes())
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 50 46 6\nendian: little\nencoding: raw\ndata file: other"
    (tmp_path / "a.nhdr").write_text(f"{header}\n{skip_fields}\n", newline="\r\n")
    np.testing.assert_array_equal(read_scan(tmp_path / "a.nhdr").voxels, stack.voxels)


def test_instance_numbers_are_not_parsed_as_trigger_times(tmp_path, cine):
    header = create_nrrd_header(cine.grid, ["list", "domain", "domain", "domain"]) | {
        "MultiVolume.FrameLabels": "1,31,61,91,121,151,181,211",
        "MultiVolume.FrameIdentifyingDICOMTagName": "InstanceNumber",
    }
    nrrd.write(str(tmp_path / "a.nrrd"), np.moveaxis(cine.voxels.T, 3, 0), header)
    assert read_scan(tmp_path / "a.nrrd").times_ms is None


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
@pytest.mark.parametrize("extension", [".png", ".tif"])
def test_grayscale_bitmaps_in_any_mode(tmp_path, mode, extension):
    intensities = np.arange(240, dtype=np.uint8).reshape(12, 20)
    Image.fromarray(intensities).convert(mode).save(tmp_path / f"a{extension}")
    pixels = read_scan(tmp_path / f"a{extension}").voxels[0, 0]
    np.testing.assert_allclose(pixels / pixels.max(), intensities / intensities.max())  # a TIFF palette has 16 bits


@pytest.mark.parametrize("extension", [".jpg", ".bmp"])
def test_dpi_of_jpeg_and_bmp_is_ignored(tmp_path, stack, extension):
    intensities, path = (stack.voxels[0, 3] // 4).astype(np.uint8), tmp_path / f"a{extension}"
    Image.fromarray(intensities).save(path, quality=100, dpi=(72, 72))
    scan = read_scan(path)
    np.testing.assert_allclose(scan.voxels[0, 0], intensities, atol=2)
    assert scan.grid.spacing.tolist() == [1, 1, 1]
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="cut short"):
        read_scan(path)


def test_color_bitmap_is_converted_to_luminance(tmp_path):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8))
    image.save(tmp_path / "a.png")
    with pytest.warns(InputWarning, match="colour"):
        np.testing.assert_allclose(read_scan(tmp_path / "a.png").voxels[0, 0], image.convert("L"), atol=0.51)


@pytest.mark.parametrize("extension", [*EXTENSIONS, ".png"])
@pytest.mark.parametrize("length_fraction", [0, 0.01, 0.5, 0.97])
def test_truncated_file_is_rejected(tmp_path, stack, extension, length_fraction):
    path = tmp_path / f"truncated{extension}"
    one_slice = Scan(stack.voxels[:, :1], replace(stack.grid, shape=(1, 46, 50)))
    write_scan(one_slice if extension == ".png" else stack, path)
    path.write_bytes(path.read_bytes()[: int(length_fraction * path.stat().st_size)])
    with pytest.raises(InputError, match=f"truncated{extension}: The (file|content|NRRD header) is"):
        read_scan(path)


def test_gzip_checksum_error_is_detected(tmp_path, stack):
    compressed = bytearray(
        gzip.compress(save_nifti_image(create_nifti_image(stack), tmp_path, "a.nii").read_bytes(), compresslevel=0)
    )
    compressed[5000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(compressed)
    with pytest.raises(InputError, match="damaged"):
        read_scan(tmp_path / "a.nii.gz")


def test_unsupported_inputs_raise(tmp_path):
    for name, message in {
        "a.txt": "not DICOM",
        "a.7z": "Unpack",
        "a.img": "Give the .hdr",
        "a.nii": "not a NIfTI",
        "a.nrrd": "not a NRRD",
    }.items():
        (tmp_path / name).write_text("text\n" * 200)
        with pytest.raises(InputError, match=message):
            read_scan(tmp_path / name)
    for name in ("missing.nii.gz", "missing"):
        with pytest.raises(InputError, match=f"{name}: The path does not exist"):
            read_scan(tmp_path / name)
    with pytest.raises(InputError, match="no DICOM"):
        read_scan(tmp_path)
    with pytest.raises(UsageError, match="ndarray"):
        read_scan(np.zeros((3, 3)))


def test_unsupported_label_formats_raise(tmp_path):
    with pytest.raises(UsageError, match="must end in"):
        write_labels(generate_small_heart().labels, tmp_path / "a.stl")
    with pytest.raises(OutputError, match="one slice"):
        write_labels(generate_small_heart().labels, tmp_path / "a.png")


def test_format_libraries_are_imported_lazily(tmp_path, stack):
    write_scan(stack, tmp_path / "a.nii.gz")
    script = """
import sys
from localshapeseg import datasets, io
path = datasets.find_inputs(sys.argv[1:])[0].path
print(*{"nibabel", "pydicom", "SimpleITK", "scipy", "nrrd"} & set(sys.modules), end="")
import nibabel  # which imports pydicom and the top-level scipy package
nibabel_modules = set(sys.modules)
io.write_scan(io.read_scan(path), sys.argv[1] + "/b.nii.gz")
added_packages = {name.split(".")[0] for name in set(sys.modules) - nibabel_modules}
print(*{"pydicom", "SimpleITK", "scipy", "nrrd"} & added_packages, end="")
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, check=True).stdout == b""
