"""`decnef mask`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from decnef.cli.options import EXISTING, PATH, ListCommand, protocol_option
from decnef.core.bundled import bundled_masks
from decnef.core.errors import DecnefError
from decnef.core.extras import require_extra

if TYPE_CHECKING:
    from decnef.core.volume import Image, Ints

OVERLAY_CUTS = 4


@click.command(cls=ListCommand)
@click.argument("mni_mask")
@click.option(
    "--bold",
    required=True,
    type=EXISTING,
    metavar="SOURCE",
    help="The first localiser run: a folder of scanner files or a NIfTI.",
)
@click.option("--anat", type=EXISTING, metavar="T1", help="The same person's T1 image.")
@click.option(
    "--labels", multiple=True, type=int, metavar="N...", help="Use these labels of an atlas."
)
@protocol_option
@click.option("--out", required=True, type=PATH, metavar="MASK", help="A new .nii.gz or .nii file.")
def mask(
    mni_mask: str,
    bold: Path,
    anat: Path | None,
    labels: tuple[int, ...],
    protocol: str | None,
    out: Path,
) -> None:
    """Carry an MNI mask to a participant's functional images.

    MNI_MASK is a mask or an atlas in MNI152 space, or `lingual_fusiform` for the bundled ROI.
    """
    require_extra("mask", "decnef mask")
    picture = _picture_path(out)
    from decnef.protocol.load import load_protocol
    from decnef.scanner.source import load_image

    chosen = _read_mask(mni_mask, labels)
    reference = _read_reference(bold, load_protocol(protocol).timing.warmup_volumes)
    anatomy = load_image(anat) if anat else None

    from decnef.preprocessing.mni import from_mni
    from decnef.preprocessing.roi import place_mask

    click.echo("Registering to MNI space. This takes up to a minute.", err=True)
    try:
        native, fits = from_mni(chosen, reference, anatomy)
    except DecnefError as error:
        raise DecnefError(
            f"{bold}{f' and {anat}' if anat else ''}: {error} No mask was written. Check that "
            "the images show most of one person's brain, the right way up, "
            f"or try {'without' if anat else 'with'} --anat."
        ) from error
    try:
        roi = place_mask(
            native, reference, "Check that it is in MNI space, and that the slices cover it."
        )
    except DecnefError as error:
        raise DecnefError(f"{mni_mask}: {error}") from error
    _save(roi, reference, out, picture)
    for fit in fits:
        click.echo(f"Fit of {fit}.")
    click.echo(f"Saved {len(roi)} voxels in {out}. Look at {picture} before you train.")


def _picture_path(out: Path) -> Path:
    if not out.name.endswith((".nii", ".nii.gz")):
        raise DecnefError(f"{out} is not a NIfTI name. End --out in .nii.gz or .nii.")
    picture = out.with_name(out.name.removesuffix(".gz")).with_suffix(".png")
    for path in out, picture:
        if path.exists():
            raise DecnefError(
                f"{path} already exists and is never overwritten. Choose another --out."
            )
    return picture


def _read_mask(name: str, labels: tuple[int, ...]) -> "Image":
    import numpy as np

    from decnef.core.volume import Image
    from decnef.preprocessing.roi import members
    from decnef.scanner.source import load_image

    bundled = bundled_masks()
    path = Path(name) if Path(name).is_file() else bundled.get(name)
    if path is None:
        raise DecnefError(f"{name}: there is no such file. Give a path, or {' or '.join(bundled)}.")
    image = load_image(path)
    if labels:
        atlas = np.rint(image.data)
        if absent := [str(label) for label in labels if not (atlas == label).any()]:
            raise DecnefError(f"{name} has no label {', '.join(absent)}. Check --labels.")
        image = Image(np.isin(atlas, labels), image.affine)
    try:
        return Image(members(image), image.affine)
    except DecnefError as error:
        raise DecnefError(f"{name}: {error}") from error


def _read_reference(bold: Path, warmup: int) -> "Image":
    """The volume that training aligns to. A single image, such as a mean, is used as it is."""
    from decnef.scanner.source import open_source

    for volume in open_source(bold).volumes():
        if volume.index >= warmup:
            break
    return volume


def _save(roi: "Ints", reference: "Image", out: Path, picture: Path) -> None:
    import nibabel
    import numpy as np

    from decnef.preprocessing.geometry import transform
    from decnef.preprocessing.overlay import overlay_png
    from decnef.scanner.convert import nifti_header

    data = np.zeros(reference.data.shape, np.uint8)
    data[tuple(roi.T)] = 1
    header = nifti_header(data.shape, data.dtype, reference.affine, None)
    out.parent.mkdir(parents=True, exist_ok=True)
    picture.write_bytes(overlay_png(reference, transform(reference.affine, roi), OVERLAY_CUTS))
    nibabel.Nifti1Image(data, None, header).to_filename(out)


COMMANDS = (mask,)
