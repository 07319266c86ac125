"""The Slicer side of LocalShapeSeg. Importing it adds the core to `sys.path`, in a clone or a built extension."""

import sys
from pathlib import Path
from typing import Any

MODULE_DIRECTORY = Path(__file__).resolve().parents[1]
_IS_BUILT_EXTENSION = (MODULE_DIRECTORY / "localshapeseg").is_dir()
ROOT = MODULE_DIRECTORY if _IS_BUILT_EXTENSION else MODULE_DIRECTORY.parent
RESOURCES = ROOT / "Resources"
ICON = RESOURCES / "Icons/LocalShapeSeg.png"

type Node = Any
"""A MRML node. Slicer's classes carry no type information."""

sys.path.insert(0, str(ROOT if _IS_BUILT_EXTENSION else ROOT / "core"))
