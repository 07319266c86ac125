"""The mug experiment of Appia et al. (figures 5 and 6): 2 + 2 local modes against 4 global ones, under Chan-Vese.

    python -m benchmarks.mugs WORK

Each mug is left out once, and segmented by models trained on the next six. Prints a table, and writes WORK/mugs.png
for generated mugs and WORK/cups.png for the MPEG-7 cups in ../shared.
"""

from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from skimage import io, transform

import localshapeseg
from localshapeseg.images.grid import Grid
from localshapeseg.images.metrics import compare_masks
from localshapeseg.images.morphology import compute_signed_distance
from localshapeseg.images.structures import Structure
from localshapeseg.phantoms.mugs import IMAGE_SIZE, generate_mug

from .benchmark_utils import create_parser
from .data import SHARED_DIRECTORY
from .tables import print_header, print_row

CUP_DIRECTORY = SHARED_DIRECTORY / "data/cups"
LEFT_HANDLE_CUPS = ("cup04", "cup06", "cup17")
MODE_COUNTS = {"local": 2, "global": 4}
CONDITIONS = ("clean", "occluded", "rotated", "noisy")
TRAINING_SHAPE_COUNT = 6
GRID = Grid.from_spacing((1, IMAGE_SIZE, IMAGE_SIZE), 1.0)


@dataclass(frozen=True)
class Trial:
    image: np.ndarray
    reference: np.ndarray
    handle_mask: np.ndarray
    fits: dict[str, np.ndarray]

    def compute_scores(self, method):
        """Return the Dice of the mug, the Dice within the handle's mask, and the mean contour distance in pixels."""
        mug = compare_masks(self.fits[method], self.reference, 1.0)
        handle = compare_masks(self.fits[method] & self.handle_mask, self.reference & self.handle_mask, 1.0)
        return mug.dice, handle.dice, mug.mean_distance_mm


def create_target_masks(shape):
    """The body is the morphological opening of `shape`, and the handle is the largest remaining component."""
    distances = compute_signed_distance(shape)
    radius = 0.3 * distances.max()
    body_distances = -compute_signed_distance(distances > radius) - radius
    components = ndimage.label(shape & (body_distances > 2))[0]
    handle_distances = -compute_signed_distance(components == np.bincount(components.ravel())[1:].argmax() + 1)
    return {
        "body": (body_distances < 8) & (body_distances < handle_distances),
        "handle": (handle_distances < 10) & (body_distances > 1),
    }


def to_scan(image):
    return localshapeseg.Scan(image.astype(np.float32)[None, None], GRID)


def train_model(shapes, method):
    cases = [
        localshapeseg.Case(
            to_scan(shape),
            localshapeseg.LabelMap(shape.astype(np.uint8)[None, None], GRID, (Structure(1, "mug"),)),
            {name: mask[None] for name, mask in create_target_masks(shape).items()},
        )
        for shape in shapes
    ]
    return localshapeseg.train(cases, method=method, energy="chan-vese", modes=MODE_COUNTS[method])


def apply_condition(shape, condition, rng):
    """Return the test image, its reference shape, and the mask of its handle."""
    handle_mask = create_target_masks(shape)["handle"]
    if condition == "rotated":
        shape, handle_mask = (transform.rotate(mask.astype(float), 30) > 0.5 for mask in (shape, handle_mask))
    image = shape.astype(float)
    if condition == "occluded":
        row = round(ndimage.center_of_mass(shape)[0])
        image[row - 3 : row + 4] = 0  # a bar across the body and the handle
    if condition == "noisy":
        image += rng.normal(0, 0.5, image.shape)
    return image, shape, handle_mask


def run_fold(shapes, index):
    """Return the trials of `shapes[index]`, by condition."""
    training_shapes = [shapes[(index + offset) % len(shapes)] for offset in range(1, TRAINING_SHAPE_COUNT + 1)]
    models = {method: train_model(training_shapes, method) for method in MODE_COUNTS}
    models["local"] = replace(models["local"], predictor=models["global"].predictor)  # one template initializes both
    trials = {}
    for condition in CONDITIONS:
        image, reference, handle_mask = apply_condition(shapes[index], condition, np.random.default_rng(index))
        results = {method: model.segment(to_scan(image), threads=1) for method, model in models.items()}
        fits = {method: result.labels.voxels[0, 0] > 0 for method, result in results.items()}
        trials[condition] = Trial(image, reference, handle_mask, fits)
    return trials


def read_cup(path):
    """Return a cup's mask with the handle on the right, scaled to the area of a generated mug."""
    shape = np.atleast_3d(io.imread(path))[..., 0] > 0
    shape = np.fliplr(shape) if path.stem in LEFT_HANDLE_CUPS else shape
    scale = np.sqrt(shape.sum() / generate_mug(0).sum())
    offset = np.array(ndimage.center_of_mass(shape)) - scale * IMAGE_SIZE / 2
    smoothed = ndimage.gaussian_filter(shape * 1.0, scale / 2)
    return ndimage.affine_transform(smoothed, [scale, scale], offset, (IMAGE_SIZE, IMAGE_SIZE)) > 0.5


def run_experiment(name, shapes, output_directory):
    """Print one row per condition, and draw the fold with the median Dice gain of the local model."""
    folds = [run_fold(shapes, index) for index in range(len(shapes))]
    scores = np.array(
        [[[fold[c].compute_scores(method) for method in MODE_COUNTS] for c in CONDITIONS] for fold in folds]
    )
    gains = scores[..., 0, 0] - scores[..., 1, 0]
    for index, condition in enumerate(CONDITIONS):
        cells = ["{:.3f} / {:.3f}".format(*pair) for pair in np.nanmean(scores[:, index], axis=0).T]
        print_row(name, condition, *cells, f"{np.sum(gains[:, index] > 0)} of {len(folds)}")
    draw_fits(folds[np.argsort(gains.mean(axis=1))[len(folds) // 2]], output_directory / f"{name}.png")


def draw_fits(trials, path):
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    for method, row in zip(MODE_COUNTS, figure.subplots(2, len(trials)), strict=True):
        for (condition, trial), axes in zip(trials.items(), row, strict=True):
            axes.imshow(trial.image, cmap="gray", vmin=-0.3, vmax=1.3)
            axes.contour(trial.fits[method], [0.5], colors="orangered", linewidths=1.3)
            axes.set(xticks=[], yticks=[], title=f"{condition}: Dice {trial.compute_scores(method)[0]:.3f}")
        row[0].set_ylabel("2 + 2 local modes" if method == "local" else "4 global modes")
    figure.savefig(path, dpi=90)


def main():
    work_directory = create_parser(__doc__).parse_args().work_directory
    work_directory.mkdir(parents=True, exist_ok=True)
    print("Each cell is local / global.\n")
    print_header("Shapes", "Image", "Dice", "Dice of the handle", "Contour distance, px", "Local is better")
    run_experiment("mugs", [generate_mug(seed) for seed in range(20)], work_directory)
    if CUP_DIRECTORY.is_dir():
        run_experiment("cups", [read_cup(path) for path in sorted(CUP_DIRECTORY.glob("*.png"))], work_directory)
    else:
        print(f"Skipped the cups: {CUP_DIRECTORY} does not exist.")


if __name__ == "__main__":
    main()
