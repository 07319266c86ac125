"""The dimensions of a series other than the slice position, and the attributes in which each vendor states them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from enum import Enum
from functools import lru_cache

from .files import FrameTags, to_number, to_strings

SECONDS_PER_DAY = 86_400

_CARDIAC_GROUP, _CONTENT_GROUP = "CardiacSynchronizationSequence", "FrameContentSequence"
_PRIVATE_PERCENT_TAGS = (
    (0x0045, "GEMS_HELIOS_01", 0x33),  # GE
    (0x7005, "TOSHIBA_MEC_CT3", 0x04),  # Canon
    (0x01F1, "ELSCINT1", 0x41),  # Philips
)


class Dimension(Enum):
    """What distinguishes the frames of one slice, image type and echo. The values are for messages."""

    CARDIAC_PHASE = "cardiac phase"
    ACQUISITION = "acquisition"
    INVERSION_TIME = "inversion time"
    ELAPSED_TIME = "elapsed time"
    FLIP_ANGLE = "flip angle"
    B_VALUE = "diffusion b-value"


class Component(Enum):
    """What the pixels of an image represent, in order of preference. The values are for messages."""

    MAGNITUDE = "magnitude"
    WATER = "water"
    IN_PHASE = "in-phase"
    OPPOSED_PHASE = "opposed-phase"
    FAT = "fat"
    REAL = "real"
    IMAGINARY = "imaginary"
    PHASE = "phase"
    LOCALIZER = "localizer"

    @property
    def is_auxiliary(self) -> bool:
        return self not in (Component.MAGNITUDE, Component.WATER, Component.IN_PHASE, Component.OPPOSED_PHASE)


_COMPONENT_TERMS = {
    Component.LOCALIZER: {"LOCALIZER"},
    Component.WATER: {"W", "WATER"},
    Component.FAT: {"F", "FAT"},
    Component.IN_PHASE: {"IP", "IN_PHASE", "INPHASE"},
    Component.OPPOSED_PHASE: {"OP", "OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE", "OUTPHASE"},
    Component.PHASE: {"P", "PHASE", "PHASE MAP", "VELOCITY", "VELOCITY MAP"},
    Component.REAL: {"R", "REAL"},
    Component.IMAGINARY: {"I", "IMAGINARY"},
}
_GE_COMPONENT_TERMS: dict[float, str] = {1: "PHASE", 2: "REAL", 3: "IMAGINARY"}  # (0043,102F); 0 is magnitude


@dataclass(frozen=True)
class Coordinates:
    """A frame's position along each dimension. None means that the header does not state it.

    Attributes:
        image_type: The terms of ImageType or FrameType, and of their private equivalents.
        trigger_time_ms: Time after the R wave. Some vendors store the elapsed time of a dynamic series here.
        phase_percent: Percentage of the R-R interval.
        temporal_index: Counts cardiac phases or dynamics, depending on the vendor.
        acquisition_time_s: From an arbitrary origin that is the same for a whole study.
    """

    image_type: tuple[str, ...]
    echo_number: float
    echo_time_ms: float | None
    inversion_time_ms: float | None
    flip_angle_degrees: float | None
    b_value: float | None
    trigger_time_ms: float | None
    phase_percent: float | None
    temporal_index: float | None
    acquisition_number: float | None
    acquisition_time_s: float | None
    instance_number: float | None


@dataclass(frozen=True)
class Protocol:
    """Acquisition parameters that are no dimensions.

    Attributes:
        sequence: The pulse sequence's type and name, without the digits that vary between breath-holds.
        phase_count: CardiacNumberOfImages of a classic image, or 0. The enhanced formats do not define it.
    """

    sequence: str
    is_inversion_recovery: bool
    slice_thickness_mm: float | None
    phase_count: int
    rr_interval_ms: float | None
    temporal_resolution_ms: float | None


@lru_cache(maxsize=256)
def get_component(image_type: tuple[str, ...]) -> Component:
    matches = (component for component, terms in _COMPONENT_TERMS.items() if not terms.isdisjoint(image_type))
    return next(matches, Component.MAGNITUDE)


def read_coordinates(tags: FrameTags) -> Coordinates:
    trigger_time_ms, phase_percent = _read_cardiac_phase(tags)
    return Coordinates(
        image_type=_read_image_type(tags),
        echo_number=tags.get_number("EchoNumbers") or 1,
        echo_time_ms=tags.get_number("EffectiveEchoTime", "MREchoSequence") or tags.get_number("EchoTime"),
        inversion_time_ms=tags.get_number("InversionTimes", "MRModifierSequence") or tags.get_number("InversionTime"),
        flip_angle_degrees=tags.get_number("FlipAngle", "MRTimingAndRelatedParametersSequence"),
        b_value=tags.get_number("DiffusionBValue", "MRDiffusionSequence"),
        trigger_time_ms=trigger_time_ms,
        phase_percent=phase_percent,
        temporal_index=_get_first(
            tags.get_number("TemporalPositionIndex", _CONTENT_GROUP), tags.get_number("TemporalPositionIdentifier")
        ),
        acquisition_number=_get_first(
            tags.get_number("FrameAcquisitionNumber", _CONTENT_GROUP), tags.get_number("AcquisitionNumber")
        ),
        acquisition_time_s=_parse_time_s(
            tags.get_text("FrameAcquisitionDateTime", _CONTENT_GROUP)
            or tags.get_text("AcquisitionDateTime")
            or f"{tags.get_text('AcquisitionDate'):0<8.8}{tags.get_text('AcquisitionTime').replace(':', '')}"
        ),
        instance_number=tags.get_number("InstanceNumber"),
    )


def read_protocol(tags: FrameTags, is_multiframe: bool) -> Protocol:
    sequence_types = tags.get_strings("ScanningSequence")
    sequence_name = tags.get_text("SequenceName") or tags.get_text("PulseSequenceName")
    return Protocol(
        sequence=re.sub("[^a-z]", "", "".join([*sequence_types, sequence_name]).lower()),
        is_inversion_recovery="IR" in sequence_types or tags.get("InversionRecovery", "MRModifierSequence") == "YES",
        slice_thickness_mm=tags.get_number("SliceThickness", "PixelMeasuresSequence"),
        phase_count=0 if is_multiframe else int(tags.get_number("CardiacNumberOfImages") or 0),
        rr_interval_ms=tags.get_number("NominalInterval")
        or tags.get_number("RRIntervalTimeNominal", _CARDIAC_GROUP)
        or tags.get_number("CardiacRRIntervalSpecified"),
        temporal_resolution_ms=tags.get_number("TemporalResolution"),
    )


def _get_first(*values: float | None) -> float | None:
    return next((value for value in values if value is not None), None)


def _read_image_type(tags: FrameTags) -> tuple[str, ...]:
    terms = (
        tags.get_strings("FrameType", "MRImageFrameTypeSequence")
        or tags.get_strings("FrameType", "CTImageFrameTypeSequence")
        or tags.get_strings("ImageType")
    ) + tags.get_strings("ComplexImageComponent", "MRImageFrameTypeSequence")
    manufacturer = tags.get_text("Manufacturer").upper()
    if "PHILIPS" in manufacturer:  # an enhanced frame's classic ImageType, which alone names the Dixon images
        items = tags.get_private(0x2005, "Philips MR Imaging DD 005", 0x0F)
        terms += to_strings(items[0].get("ImageType")) if items and not isinstance(items, bytes) else ()
    code = tags.get_private(0x0043, "GEMS_PARM_01", 0x2F)
    code = int.from_bytes(code[:2], "little") if isinstance(code, bytes) else to_number(code)
    return (*terms, _GE_COMPONENT_TERMS[code]) if code in _GE_COMPONENT_TERMS else terms


def _read_cardiac_phase(tags: FrameTags) -> tuple[float | None, float | None]:
    """Return (trigger time in ms, percentage of the R-R interval)."""
    time_ms = tags.get_number("TriggerTime")
    if time_ms is None or tags.get("NumberOfFrames") is not None:
        time_ms = _get_first(tags.get_number("NominalCardiacTriggerDelayTime", _CARDIAC_GROUP), time_ms)
    percent = tags.get_number("NominalPercentageOfCardiacPhase", _CARDIAC_GROUP)
    if percent is not None or tags.get("Modality") == "MR":  # "25 ms" in the text of an MR image is no cardiac phase
        return time_ms, percent
    if match := re.search(r"\bTP(-?\d+\.?\d*)(PC|MS)", " ".join(tags.get_strings("ScanOptions"))):  # Siemens
        return (time_ms, float(match[1])) if match[2] == "PC" else (_get_first(time_ms, float(match[1])), None)
    for private_tag in _PRIVATE_PERCENT_TAGS:
        value = tags.get_private(*private_tag)
        text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
        if match := re.fullmatch(r"\s*(\d+\.?\d*)[%\s\0]*", text):
            return time_ms, float(match[1])
    text = f"{tags.get_text('ImageComments')}, {tags.get_text('SeriesDescription')}"
    if match := re.search(r"(?<![-\d.])(?<!- )(\d+\.?\d*) ?(%|ms\b)(?! ?-)", text):  # "75 %", but not "0 - 90 %"
        return (time_ms, float(match[1])) if match[2] == "%" else (_get_first(time_ms, float(match[1])), None)
    return time_ms, None


def _parse_time_s(date_time: str) -> float | None:
    """Parse YYYYMMDDHHMMSS.F. An invalid date, as anonymizers write, counts as day 0."""
    if not (match := re.match(r"(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d(?:\.\d+)?)?", date_time)):
        return None
    day_count = 0
    with suppress(ValueError):
        day_count = date(int(match[1]), int(match[2]), int(match[3])).toordinal()
    return SECONDS_PER_DAY * day_count + 3600 * int(match[4]) + 60 * int(match[5]) + float(match[6] or 0)
