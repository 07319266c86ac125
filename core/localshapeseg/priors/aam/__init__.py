"""Active appearance models with PCA or ICA shape modes.

Equation numbers refer to M. Üzümcü et al., "ICA vs. PCA Active Appearance Models: Application to Cardiac MR
Segmentation", MICCAI 2003. A 2-D point is a complex number, column + i row, so that a scaled rotation is one
multiplication and a reflection is a conjugation. Stored arrays hold the same numbers as real pairs. The *model frame*
is that of the mean shape, whose unit of length is the shape's RMS radius (`procrustes.compute_size`).
"""

from .landmarks import LandmarkRule
from .model import AppearanceModel
from .training import learn_appearance_model

__all__ = ["AppearanceModel", "LandmarkRule", "learn_appearance_model"]
