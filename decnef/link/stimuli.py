"""Finds the pictures and fonts that a protocol names."""

import io
import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from decnef.core.errors import DecnefError
from decnef.core.limits import MB

BUNDLED = Path(__file__).parent / "pictures"
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".gif", ".webp")
# These cannot be shown, but must not be taken for a text to show either.
OTHER_SUFFIXES = (".svg", ".pdf", ".eps", ".heic", ".mp4", ".avi", ".mov")
MAX_FILE_BYTES = 32 * MB


def is_folder(cue: str) -> bool:
    return cue.strip().endswith(("/", "\\")) and any(map(str.isalnum, cue))


def is_picture(cue: str) -> bool:
    return cue.strip().lower().endswith(PICTURE_SUFFIXES + OTHER_SUFFIXES)


class Stimuli:
    """Looks in each of `folders`, then among the bundled pictures."""

    def __init__(self, *folders: Path | None) -> None:
        self._folders = [*filter(None, folders), BUNDLED]

    def path(self, name: str) -> Path:
        relative = name.strip().replace("\\", "/")
        # A font may also be in the current folder.
        here = [] if is_picture(name) or is_folder(name) else [Path()]
        for folder in (*self._folders, *here):
            if (folder / relative).exists():
                return folder / relative
        raise DecnefError(
            f"{name}: not found in {self._folders[0]}. Put it there, or correct its name in the "
            "protocol."
        )

    def pictures(self, cue: str) -> list[str]:
        """The one that a cue names, or all in its folder. A text names none."""
        if not is_folder(cue):
            return [cue] if is_picture(cue) else []
        folder = self.path(cue)
        names = [
            f"{cue.strip()[:-1]}/{path.name}"
            for path in sorted(folder.glob("[!.]*"))
            if path.suffix.lower() in PICTURE_SUFFIXES
        ]
        if not names:
            raise DecnefError(f"{folder}: no pictures. Put PNG or JPEG files in it.")
        return names

    def read(self, name: str) -> bytes:
        path = self.path(name)
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise DecnefError(
                f"{path}: not a file of at most {MAX_FILE_BYTES // MB} MB. Replace it."
            )
        return path.read_bytes()

    def check(self, name: str) -> None:
        """Now, rather than when the window is due to show it."""
        decode(self.read(name), str(self.path(name)), 1)


def deal(pictures: list[str], count: int, shuffler: random.Random) -> list[str]:
    """No picture comes again before all have been shown, nor twice running."""
    dealt: list[str] = []
    while pictures and len(dealt) < count:
        deck = shuffler.sample(pictures, len(pictures))
        dealt += deck[::-1] if dealt[-1:] == deck[:1] else deck
    return dealt[:count]


def decode(content: bytes, name: str, most_px: int) -> Image.Image:
    """Upright, in RGBA, and no larger than `most_px`."""
    try:
        with Image.open(io.BytesIO(content)) as opened:
            opened.draft(None, (most_px, most_px))
            picture = ImageOps.exif_transpose(opened)
        if picture.mode.startswith("I"):  # converting would clip 16-bit greys to white
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        picture = picture.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DecnefError(f"{name}: not a readable picture. Save it as PNG or JPEG.") from error
    picture.thumbnail((most_px, most_px))
    return picture


def on_square(picture: Image.Image, background: str) -> Image.Image:
    """Centred on an opaque square, so that any two pictures blend in exact proportion."""
    side = max(picture.size)
    square = Image.new("RGB", (side, side), background)
    square.paste(picture, ((side - picture.width) // 2, (side - picture.height) // 2), picture)
    return square
