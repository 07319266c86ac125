"""Trains and fits menpofit's AAMs for ica_paper.py, which runs this script with another interpreter.

That interpreter's environment is for this benchmark only (Python 3.10):

    pip install menpofit==0.7.1 "numpy<1.24" "scipy<1.11" "scikit-learn<1.4" "opencv-python-headless<4.9" \
        "matplotlib<3.8" "pillow<10" "setuptools<80"
"""

import sys
import time

import numpy as np
from menpo.feature import igo, no_op
from menpo.image import Image
from menpo.shape import PointCloud
from menpofit.aam import LucasKanadeAAMFitter, PatchAAM

SCALES = (0.25, 0.5, 1)
# The best three of 14 settings, holistic AAMs included.
# For each: features, patch sizes, shape mode counts, appearance mode count and iteration count.
SETTINGS = {
    "intensity patches": (no_op, (9, 9, 9), [1, 3, 12], 30, 20),
    "intensity patches, more modes": (no_op, (11, 9, 7), [1, 5, 15], 60, 30),
    "IGO patches": (igo, (15, 11, 7), [1, 3, 12], 30, 20),
}


def fit_fold(setting_name, fold):
    """Return the (slices, initial shapes, landmarks, 2) fits of `fold`, and the CPU seconds per fit."""
    features, patch_sizes, shape_mode_counts, appearance_mode_count, iteration_count = SETTINGS[setting_name]
    images = [Image(pixels) for pixels in fold["training_images"]]
    for image, points in zip(images, fold["training_landmarks"], strict=True):
        image.landmarks["reference"] = PointCloud(points)
    model = PatchAAM(images, "reference", features, scales=SCALES, patch_shape=[(size, size) for size in patch_sizes])
    fitter = LucasKanadeAAMFitter(model, n_shape=shape_mode_counts, n_appearance=appearance_mode_count)

    def fit_shape(pixels, points):
        return fitter.fit_from_shape(Image(pixels), PointCloud(points), iteration_count).final_shape.points

    start_s = time.process_time()
    pairs = zip(fold["test_images"], fold["initial_landmarks"], strict=True)
    fits = np.array([[fit_shape(pixels, points) for points in shapes] for pixels, shapes in pairs])
    return fits, (time.process_time() - start_s) / fits[..., 0, 0].size


if __name__ == "__main__":
    input_path, output_path = sys.argv[1:]
    fits, durations_s = zip(*(fit_fold(name, np.load(input_path)) for name in SETTINGS), strict=True)
    np.savez(output_path, names=list(SETTINGS), fits=fits, durations_s=durations_s)
