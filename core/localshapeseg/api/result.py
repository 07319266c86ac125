"""A segmentation's public interface: status, files, surfaces and local fits."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..images.geometry import Geometry
from ..images.itk import to_itk
from ..images.mesh import extract_surface
from ..images.structures import LabelEncoder
from ..images.volumes import LabelMap
from ..inference.fusion import (
    compute_class_scores,
    create_background_scores,
    enforce_score_topology,
    resample_to_native_classes,
)
from ..inference.phase_result import PhaseResult
from ..inference.segmentation import Segmentation
from ..inference.surface_fields import compute_stack_fields, compute_volume_fields
from ..io import write_labels
from ..io.filenames import AnyPath
from ..status import Status

if TYPE_CHECKING:
    import SimpleITK as sitk
    from vtkmodules.vtkCommonDataModel import vtkPolyData


@dataclass(frozen=True, eq=False)
class LocalFit:
    """One target's fit within its (z, y, x) bool `mask`, before the targets were combined."""

    labels: LabelMap
    mask: np.ndarray


class Result(Segmentation):
    """Returned by `Model.segment`."""

    def __repr__(self) -> str:
        return f"<Result for {self.scan.name}: {self.status}. {self.reason}".rstrip() + ">"

    @property
    def status(self) -> Status:
        return self.assessment.status

    @property
    def reason(self) -> str:
        return self.assessment.reason

    def image(self) -> "sitk.Image":
        return to_itk(self.labels)

    def save(self, path: AnyPath) -> list[Path]:
        """Write the labels in the format that the extension of `path` names, and return the paths of the files.

        A cine's DICOM SEG is two files: `heart.dcm` gives `heart_ED.dcm` and `heart_ES.dcm`.
        """
        return write_labels(self.labels, path, scan=self.scan)

    def surfaces(self, phase: int = 0) -> "dict[str, vtkPolyData]":
        """Return each structure's closed surface in LPS mm, through the subvoxel boundaries."""
        if not self.phases:
            return {}
        scores, box = self.phases[phase].scores.copy(), self.phases[phase].box
        grid = self.space.get_working_grid(self.scan.grid, box)
        enforce_score_topology(scores, self.topology, self.geometry)
        if self.geometry is Geometry.STACK:
            fields, grid = compute_stack_fields(scores, self.topology, grid)
        else:
            fields = compute_volume_fields(scores)
        pairs = zip(self.structures, np.moveaxis(fields, -1, 0), strict=True)
        return {s.name: extract_surface(field, grid) for s, field in pairs if s.value and field.max() > 0}

    def local_fits(self, phase: int = 0) -> dict[str, LocalFit]:
        """Return each target's fit, by name. Appearance models have none."""
        fits = self.phases[phase].fits.values() if self.phases else []
        names = dict.fromkeys(name for fit in fits for name in fit.local_fits)
        return {name: self._rasterize_local_fit(self.phases[phase], name) for name in names}

    def _rasterize_local_fit(self, phase: PhaseResult, target: str) -> LocalFit:
        scores, mask_scores = map(create_background_scores, (phase.scores.shape, (*phase.image.shape, 2)))
        is_present, get_sections = np.ones(len(self.topology.parents), bool), self.geometry.get_sections
        for index, fit in phase.fits.items():
            if target in fit.local_fits:
                shape = fit.local_fits[target]()
                arguments = shape.level_sets, None, is_present, self.topology, shape.pixel_mm
                get_sections(scores)[index] = compute_class_scores(*arguments)
                get_sections(mask_scores)[index, ..., 1] = shape.mask
        class_map, mask = np.zeros((2, *self.scan.grid.shape), np.uint8)
        native_box = self.space.to_native_box(phase.box)
        for native, working in ((class_map, scores), (mask, mask_scores)):
            self.space.orient(native)[native_box] = resample_to_native_classes(working, self.space, phase.box)
        voxels = LabelEncoder.from_structures(self.structures).decode(class_map * mask)
        return LocalFit(replace(self.labels, voxels=voxels[None], name=target), mask > 0)
