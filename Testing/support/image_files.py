"""Writing phantoms without localshapeseg.io, in the layouts that converters and Slicer produce."""

from dataclasses import replace

import nibabel as nib
import numpy as np


def get_ras_affine(grid):
    affine = np.eye(4)
    affine[:3] = np.column_stack([*grid.steps[::-1], grid.origin]) * [[-1], [-1], [1]]
    return affine


def create_nifti_image(volume, voxels=None, image_class=nib.Nifti1Image, header=None):
    return image_class(volume.voxels.T.squeeze() if voxels is None else voxels, get_ras_affine(volume.grid), header)


def save_nifti_image(image, directory, name="scan.nii.gz"):
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(directory / name)
    return directory / name


def replace_grid(volume, **changes):
    return replace(volume, grid=replace(volume.grid, **changes))


def shear_grid(volume, tangent):
    steps = volume.grid.steps.copy()
    steps[1] += tangent * steps[2] * volume.grid.spacing[1] / volume.grid.spacing[2]
    return replace_grid(volume, steps=steps)


def create_nrrd_header(grid, kinds):
    steps = iter(grid.steps[::-1])
    directions = [next(steps) if kind == "domain" else np.full(3, np.nan) for kind in kinds]
    return {"space": "LPS", "space origin": grid.origin, "space directions": np.array(directions), "kinds": kinds}


def write_seg_nrrd(path, grid, segments):
    """Write (name, layer, value, mask) segments as Slicer does."""
    layers = np.zeros((1 + max(layer for _, layer, _, _ in segments), *grid.shape), np.uint8)
    fields = []
    for index, (name, layer, value, mask) in enumerate(segments):
        layers[layer][mask] = value
        segment_fields = {
            "ID": f"Segment_{index + 1}",
            "Name": name,
            "Layer": layer,
            "LabelValue": value,
            "Color": "1 0 0",
        }
        fields += [f"Segment{index}_{key}:={text}" for key, text in segment_fields.items()]
    has_layers = len(layers) > 1
    vectors = ["({},{},{})".format(*vector) for vector in (*grid.steps[::-1], grid.origin)]
    header = [
        "NRRD0004",
        "type: unsigned char",
        f"dimension: {3 + has_layers}",
        "space: left-posterior-superior",
        f"sizes: {f'{len(layers)} ' * has_layers}{' '.join(map(str, grid.shape[::-1]))}",
        f"space directions: {'none ' * has_layers}{' '.join(vectors[:3])}",
        f"kinds: {'list ' * has_layers}domain domain domain",
        "encoding: raw",
        f"space origin: {vectors[3]}",
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("\n".join([*header, *fields, "", ""]).encode() + np.moveaxis(layers, 0, -1).tobytes())
    return path
