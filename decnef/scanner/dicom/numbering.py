"""Which volume a DICOM slice belongs to, and how many slices a volume has."""

from decnef.scanner.dicom import siemens
from decnef.scanner.dicom.tags import Header


def slice_count(header: Header, vendor: str) -> int | None:
    if vendor == "GE":
        # With multiband, ImagesInAcquisition is not the number of slices.
        return header.integer("GeSlices", "ImagesInAcquisition") or None
    if vendor == "Philips":
        return header.integer("PhilipsSlices") or None
    return siemens.slice_count(header) if vendor == "Siemens" else None


def volume_index(header: Header, vendor: str) -> tuple[int | None, int]:
    """The volume's index if the header states it, and the slice's place in the series."""
    stated = header.integer("TemporalPositionIndex", "TemporalPositionIdentifier")
    if vendor == "Siemens":  # an export of one volume at a time may call each the first
        stated = stated if stated > 1 else header.integer("AcquisitionNumber") or stated
    if stated > 1 or (stated and vendor != "GE"):
        return stated - 1, 0
    ordinal = header.integer("InstanceNumber") - 1
    if vendor != "GE":
        return None, ordinal
    # GE's epiRT numbers slices through space first, whatever its temporal position says.
    place = header.integer("InStackPositionNumber") - 1
    if stated and ordinal == place * header.integer("NumberOfTemporalPositions"):
        return 0, ordinal
    return None, ordinal // max(1, header.integer("GeEchoes"))
