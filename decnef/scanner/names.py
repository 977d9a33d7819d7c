"""What a file's name says about it."""

import re
from pathlib import Path
from stat import S_ISREG

NIFTI_SUFFIXES = (".nii", ".nii.gz", ".hdr")
PAR_SUFFIX = ".par"
_DATA_SUFFIXES = {".hdr": ".img", ".par": ".rec"}
_TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")
_NOT_IMAGES = (
    *(".txt", ".md", ".log", ".json", ".csv", ".tsv", ".toml", ".xml", ".html", ".pdf", ".ini"),
    *(".png", ".jpg", ".db", ".mat", ".bval", ".bvec", ".puls", ".resp", ".ecg", ".ext"),
    *("dicomdir", "license", "readme"),
)
_IGNORED = (*_TEMPORARY, *_NOT_IMAGES, *_DATA_SUFFIXES.values())
_DIGITS = re.compile(r"([0-9]+)")


def may_hold_header(name: str) -> bool:
    """Whether a relative name is worth opening. DICOM files can have any name."""
    return not (name.startswith(".") or "/." in name or name.lower().endswith(_IGNORED))


def is_dicom_name(name: str) -> bool:
    return not name.lower().endswith((*NIFTI_SUFFIXES, PAR_SUFFIX))


def data_path(header: Path) -> Path:
    """The file that holds the voxels: a PAR's REC, an HDR's IMG, or else the file itself."""
    suffix = _DATA_SUFFIXES.get(header.suffix.lower())
    if suffix is None:
        return header
    return header.with_suffix(suffix.upper() if header.suffix.isupper() else suffix)


def natural_order(name: str) -> str:
    """A sort key that puts 9 before 10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(12), name)


def likely_successor(name: str) -> str:
    """The name with its last number raised by one; or its last two, for GE's i<n>.MRDC.<m>."""
    pieces = _DIGITS.split(name)
    for at in range(len(pieces) - 2, 0, -2)[: 2 if ".MRDC." in name else 1]:
        pieces[at] = str(int(pieces[at]) + 1).zfill(len(pieces[at]))
    return "".join(pieces)


def stamp(header: Path) -> int | None:
    """A number that changes with the size or time of a file or its data file; None if absent."""
    found = []
    for path in (header,) if is_dicom_name(header.name) else (header, data_path(header)):
        try:
            status = path.stat()
        except OSError:
            break
        if not S_ISREG(status.st_mode):
            break
        found.append((status.st_size, status.st_mtime_ns))
    return hash(tuple(found)) if found else None
