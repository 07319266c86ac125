"""Writing triangle meshes with VTK."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import OutputError, UsageError
from ..atomic import atomic_path
from ..filenames import AnyPath

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData

_SPACE_COMMENT = "SPACE=LPS"  # Slicer reads a mesh's coordinate system from this header comment


def write_surface(polydata: "vtkPolyData", path: AnyPath) -> None:
    """Write `polydata` (LPS, mm) atomically, in the format of the extension of `path`: .stl, .ply, .vtk or .vtp."""
    from vtkmodules.vtkIOGeometry import vtkSTLWriter
    from vtkmodules.vtkIOLegacy import vtkPolyDataWriter
    from vtkmodules.vtkIOPLY import vtkPLYWriter
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    writer: Any
    match Path(path).suffix.lower():
        case ".stl" | ".vtk" as suffix:
            writer = vtkSTLWriter() if suffix == ".stl" else vtkPolyDataWriter()
            writer.SetFileTypeToBinary()
            writer.SetHeader(f"LocalShapeSeg {_SPACE_COMMENT}")
        case ".ply":
            writer = vtkPLYWriter()
            writer.AddComment(_SPACE_COMMENT)
        case ".vtp":
            writer = vtkXMLPolyDataWriter()
        case _:
            raise UsageError(f"{path} must end in .stl, .ply, .vtk or .vtp.")
    with atomic_path(path) as temporary_path:
        writer.SetInputData(polydata)
        writer.SetFileName(str(temporary_path))
        if not writer.Write() or writer.GetErrorCode():
            raise OutputError(f"{path} cannot be written: the surface is empty, or the disk is full.")
