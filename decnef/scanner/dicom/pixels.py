"""A DICOM file's pixel data as arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.pixels import get_decoder
from pydicom.uid import UID, UncompressedTransferSyntaxes

from decnef.scanner.dicom.tags import Header
from decnef.scanner.parts import DataFile, Unreadable, check_size, scaled


@dataclass(frozen=True)
class Encoding:
    syntax: str
    is_compressed: bool
    dtype: np.dtype[Any]
    bits_stored: int
    rows: int
    columns: int
    n_frames: int

    @classmethod
    def from_header(cls, header: Header, syntax: str) -> "Encoding":
        bits = header.integer("BitsAllocated")
        if bits not in (8, 16, 32) or header.integer("SamplesPerPixel") > 1:
            raise Unreadable("it is not a greyscale image")
        kind = "i" if header.integer("PixelRepresentation") else "u"
        rows, columns = header.integer("Rows"), header.integer("Columns")
        check_size((columns, rows))
        return cls(
            syntax,
            syntax not in UncompressedTransferSyntaxes,
            np.dtype(f"{header.byte_order}{kind}{bits // 8}"),
            min(bits, header.integer("BitsStored") or bits),
            rows,
            columns,
            header.integer("NumberOfFrames") or 1,
        )

    @property
    def frame_bytes(self) -> int:
        return self.rows * self.columns * self.dtype.itemsize


def read_frame(
    file: DataFile,
    pixels: tuple[int, int],
    encoding: Encoding,
    frame: int,
    scaling: tuple[float, float],
) -> NDArray[Any]:
    """(rows, columns). `pixels` is the offset and length of the file's pixel data."""
    offset, length = pixels
    if encoding.is_compressed:
        return scaled(_decompress(bytes(file.read(offset, length)), encoding, frame), *scaling)
    raw = file.read(offset + frame * encoding.frame_bytes, encoding.frame_bytes)
    stored = np.frombuffer(raw, encoding.dtype).reshape(encoding.rows, encoding.columns)
    # The standard lets unused high bits hold anything.
    unused = 8 * encoding.dtype.itemsize - encoding.bits_stored
    if unused or not encoding.dtype.isnative:
        stored = stored << unused >> unused
    return scaled(stored, *scaling)


def _decompress(fragments: bytes, encoding: Encoding, frame: int) -> NDArray[Any]:
    image, _ = get_decoder(UID(encoding.syntax)).as_array(
        fragments,
        index=frame,
        rows=encoding.rows,
        columns=encoding.columns,
        number_of_frames=encoding.n_frames,
        samples_per_pixel=1,
        photometric_interpretation="MONOCHROME2",
        bits_allocated=8 * encoding.dtype.itemsize,
        bits_stored=encoding.bits_stored,
        pixel_representation=int(encoding.dtype.kind == "i"),
    )
    return image
