"""A DICOM file's pixel data as arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.uid import AllTransferSyntaxes, UncompressedTransferSyntaxes

from decnef.scanner.dicom.codec import Codec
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
        if syntax not in AllTransferSyntaxes:
            raise Unreadable("its transfer syntax is unknown")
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
    codec: Codec,
    file: DataFile,
    pixels: tuple[int, int],
    encoding: Encoding,
    frame: int,
    scaling: tuple[float, float],
) -> NDArray[Any]:
    """(rows, columns). `pixels` is the offset and length of the file's pixel data."""
    offset, length = pixels
    if encoding.is_compressed:
        fragments = bytes(file.read(offset, length))
        return scaled(_decompress(codec, fragments, encoding, frame), *scaling)
    raw = file.read(offset + frame * encoding.frame_bytes, encoding.frame_bytes)
    stored = np.frombuffer(raw, encoding.dtype).reshape(encoding.rows, encoding.columns)
    # The standard lets unused high bits hold anything.
    unused = 8 * encoding.dtype.itemsize - encoding.bits_stored
    if unused or not encoding.dtype.isnative:
        stored = stored << unused >> unused
    return scaled(stored, *scaling)


def _decompress(codec: Codec, fragments: bytes, encoding: Encoding, frame: int) -> NDArray[Any]:
    raw = codec.decode(
        fragments,
        frame,
        syntax=encoding.syntax,
        rows=encoding.rows,
        columns=encoding.columns,
        number_of_frames=encoding.n_frames,
        samples_per_pixel=1,
        photometric_interpretation="MONOCHROME2",
        bits_allocated=8 * encoding.dtype.itemsize,
        bits_stored=encoding.bits_stored,
        pixel_representation=int(encoding.dtype.kind == "i"),
    )
    if raw is None:
        raise Unreadable("its compressed image is damaged, or in an unsupported encoding")
    return np.frombuffer(raw, encoding.dtype).reshape(encoding.rows, encoding.columns)
