"""Localized-PCA level-set shape priors, in 2-D and 3-D. Level sets are positive inside.

Equation numbers refer to V. Appia, B. Ganapathy, A. Yezzi and T. Faber, "Localized Principal Component Analysis based
Curve Evolution: A Divide and Conquer Approach". A *target* is a region with its own mask and its own shape modes. The
*atlas* is the coordinate system of the aligned training shapes, in mm. `band_mm` is the distance at which level sets
are clipped.
"""
