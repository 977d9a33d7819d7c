"""The DICOM attributes that the readers use, and their values."""

import struct
from typing import NamedTuple

from pydicom.datadict import dictionary_VR, tag_for_keyword

from decnef.scanner.parts import Unreadable

# These can differ from one slice or volume of a series to the next.
_VARYING = """
    AcquisitionNumber InstanceNumber TemporalPositionIdentifier TemporalPositionIndex
    InStackPositionNumber ImagePositionPatient RescaleSlope RescaleIntercept PhilipsScaleSlope
    CsaImageHeader IceDimensions IceDimensionsLong CsaSeriesHeader SiemensProtocol
"""
_CONSTANT = """
    SOPClassUID Manufacturer SoftwareVersions PrivateCreator21 SeriesInstanceUID SeriesNumber
    FrameOfReferenceUID SeriesDate SeriesTime SeriesDescription ImageType FrameType SiemensImageType
    ComplexImageComponent AcquisitionContrast ScanningSequence SequenceName PulseSequenceName
    EchoPulseSequence EchoPlanarPulseSequence MRAcquisitionType PhilipsTechnique
    RepetitionTime EchoTime EffectiveEchoTime EchoNumbers NumberOfTemporalPositions
    ImagesInAcquisition ImagesInMosaic PhilipsSlices
    GeSlices GeEchoes GeComponent GeGroupDelay GeDiffusionDirections GeProtocol
    ImageOrientationPatient PixelSpacing SpacingBetweenSlices SliceThickness
    Rows Columns NumberOfFrames SamplesPerPixel BitsAllocated BitsStored PixelRepresentation
"""
_PRIVATE = {
    "PrivateCreator21": (0x0021_0010, "LO"),
    "ImagesInMosaic": (0x0019_100A, "US"),
    "CsaImageHeader": (0x0029_1010, "OB"),
    "CsaSeriesHeader": (0x0029_1020, "OB"),
    "SiemensProtocol": (0x0021_1019, "OB"),
    "IceDimensions": (0x0021_1106, "LO"),
    "SiemensImageType": (0x0021_1175, "CS"),
    "IceDimensionsLong": (0x0021_118E, "ST"),
    "GeEchoes": (0x0019_107E, "SS"),
    "GeDiffusionDirections": (0x0019_10E0, "DS"),
    "GeSlices": (0x0021_104F, "SS"),
    "GeProtocol": (0x0025_101B, "OB"),
    "GeComponent": (0x0043_102F, "SS"),
    "GeGroupDelay": (0x0043_107C, "FL"),
    "PhilipsSlices": (0x2001_1018, "SL"),
    "PhilipsTechnique": (0x2001_1020, "LO"),
    "PhilipsScaleSlope": (0x2005_100E, "FL"),
}
_BINARY_FORMATS = {"US": "H", "SS": "h", "UL": "L", "SL": "l", "FL": "f", "FD": "d"}


def attribute(name: str) -> tuple[int, str]:
    """The tag and value representation of a public keyword or one of the private names."""
    tag = tag_for_keyword(name)
    return _PRIVATE[name] if tag is None else (tag, dictionary_VR(tag))


CONSTANT_NAMES = tuple(_CONSTANT.split())
_ATTRIBUTES = {name: attribute(name) for name in (*_VARYING.split(), *CONSTANT_NAMES)}
NAMES = {tag: name for name, (tag, _) in _ATTRIBUTES.items()}


class Header(NamedTuple):
    """One frame's attributes by name, undecoded. A missing one reads as empty."""

    raw: dict[str, bytes]
    byte_order: str

    def text(self, *names: str) -> str:
        return "\\".join(self.raw.get(name, b"").decode("latin-1").strip(" \0") for name in names)

    def numbers(self, name: str) -> tuple[float, ...]:
        raw = self.raw.get(name)
        if raw and (code := _BINARY_FORMATS.get(_ATTRIBUTES[name][1])):
            return struct.unpack_from(self.byte_order + code, raw)
        digits = (raw or b"").strip(b" \0")
        return tuple(map(float, digits.split(b"\\"))) if digits else ()

    def number(self, *names: str) -> float:
        """The first value that is present and not 0; else 0."""
        for name in names:
            if name in self.raw and (values := self.numbers(name)) and values[0]:
                return values[0]
        return 0

    def integer(self, *names: str) -> int:
        return int(self.number(*names))

    def required(self, name: str, count: int) -> tuple[float, ...]:
        values = self.numbers(name)
        if len(values) != count:
            raise Unreadable(f"its header lacks {name}")
        return values

    def vendor(self) -> str:
        maker = self.text("Manufacturer", "PrivateCreator21").upper()
        if maker.startswith("GE") or "GEMS" in maker:
            return "GE"
        if "PHILIPS" in maker or "PhilipsSlices" in self.raw:
            return "Philips"
        return "Siemens" if "SIEMENS" in maker or "CsaImageHeader" in self.raw else "DICOM"
