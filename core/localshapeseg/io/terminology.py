"""SNOMED CT codes of structures, in the format of Slicer's TerminologyEntry tag."""

import re

from ..images.structures import Structure

CONTEXT = "LocalShapeSeg"
CATEGORY = ("123037004", "Anatomical Structure")
_TISSUE = ("85756007", "Tissue")  # Slicer's default type for a new segment
_SLICER_CONTEXT = "Segmentation category and type - 3D Slicer General Anatomy list"
_REGION_CONTEXT = "Anatomic codes - DICOM master list"


def get_coded_type(structure: Structure) -> tuple[str, str]:
    """Return the SNOMED CT code value and code meaning of `structure`, or those of "Tissue" if it has no code."""
    if structure.term:
        return structure.term.code, structure.term.meaning
    return (structure.code, structure.name) if structure.code else _TISSUE


def format_terminology(structure: Structure) -> str:
    """Return the TerminologyEntry string for `vtkSegment.SetTerminology`."""
    coded_type = get_coded_type(structure)
    category = _TISSUE if coded_type == _TISSUE else CATEGORY
    codes = [f"SCT^{code}^{re.sub(r'[~^|]', ' ', meaning)}" for code, meaning in (category, coded_type)]
    return "~".join([CONTEXT if structure.term else _SLICER_CONTEXT, *codes, "^^", _REGION_CONTEXT, "^^", "^^"])


def parse_terminology(entry: str) -> str | None:
    """Return the SNOMED CT type code of a TerminologyEntry string, or None if it is missing or "Tissue"."""
    match = re.match(r"[^~]*~[^~]*~SCT\^(\d{6,18})\^", entry)
    return get_specific_code(match[1]) if match else None


def get_specific_code(code: str) -> str | None:
    """Return `code`, or None if it is the generic "Tissue"."""
    return None if code == _TISSUE[0] else code
