"""Real heads, moved by known amounts with scipy, and AFNI's answer for them."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from decnef.core.volume import Image, Volume
from tests.support import data, program, unpacked

WARMUP = 5
LPS = np.diag([-1.0, -1, 1, 1])


def read(path):
    image = nibabel.load(path)
    return Image(np.asarray(image.dataobj).copy(), image.affine)


def volumes(series):
    return [Volume(series.data[..., i], series.affine, i) for i in range(series.data.shape[3])]


def converted(folder):
    """The largest series in a folder, as dcm2niix reads it."""
    with tempfile.TemporaryDirectory() as out:
        subprocess.run([program("dcm2niix"), "-o", out, folder], check=True, capture_output=True)
        return volumes(read(max(Path(out).glob("*.nii"), key=lambda path: path.stat().st_size)))


@cache
def localiser(run):
    return converted(unpacked(f"localiser/run_{run}"))


def reference():
    return localiser(1)[WARMUP]


def shared_roi():
    return read(data("localiser/roi_lingual_fusiform.nii.gz"))


def volreg_table(run):
    return np.loadtxt(data(f"localiser/run_{run}_3dvolreg.tsv"), skiprows=1).reshape(-1, 3, 4)


@cache
def other_head(name="ax_asc_35sl_6"):
    return volumes(read(unpacked("scanners/siemens_mosaic") / "Ref" / f"{name}.nii"))[0]


def brain_mm(image):
    return apply_affine(image.affine, np.argwhere(image.data > image.data.mean())[::10])


def error_mm(pose, truth, points):
    """The RMS distance between where two poses put the points."""
    gap = pose[:3] - truth[:3]
    return np.sqrt(((points @ gap[:, :3].T + gap[:, 3]) ** 2).sum(axis=1).mean())


def random_pose(rng, shift_mm, turn_deg, centre_mm=(0, 0, 0)):
    """A shift and a turn of exactly these sizes, in random directions."""
    way, axis = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)))
    turn = Rotation.from_rotvec(axis * turn_deg, degrees=True).as_matrix()
    return from_matvec(turn, way * shift_mm + centre_mm - turn @ centre_mm)


def new_grid(image, rng, shape=(72, 72, 38), voxel_mm=(2.8, 2.8, 3.2), tilt_deg=10):
    """Another slice prescription about the same centre: its shape and affine."""
    axes = image.affine[:3, :3] / np.linalg.norm(image.affine[:3, :3], axis=0)
    axes = random_pose(rng, 0, tilt_deg)[:3, :3] @ axes * voxel_mm
    centre = apply_affine(image.affine, (np.array(image.data.shape) - 1) / 2)
    return shape, from_matvec(axes, centre - axes @ (np.array(shape) - 1) / 2)


def moved(image, pose, grid=None, index=0, order=3, mode="nearest"):
    """The image of a head at `pose`, by spline interpolation."""
    shape, affine = grid or (image.data.shape, image.affine)
    to_source = np.linalg.inv(pose @ image.affine) @ affine
    values = ndimage.affine_transform(
        image.data.astype(np.float32), to_source, output_shape=shape, order=order, mode=mode
    )
    return Volume(values, affine, index)


def activated(image, roi, gain):
    values = image.data.astype(np.float32)
    values[tuple(roi.T)] *= 1 + gain
    return Image(values, image.affine)


def fine(image, rng, shape=(104, 104, 72), voxel_mm=(2, 2, 2)):
    """On a finer grid, with made-up detail at that grid's own scale."""
    smooth = moved(image, np.eye(4), new_grid(image, rng, shape, voxel_mm, 0))
    detail = ndimage.gaussian_filter(rng.normal(size=shape), 0.7)
    return Volume(np.abs(smooth.data * (1 + 0.08 * detail / detail.std())), smooth.affine, 0)


def noisy(volume, rng, share=0.02):
    """With Rician noise, as a share of the brain's intensity."""
    sigma = share * volume.data[volume.data > volume.data.mean()].mean()
    real, imaginary = rng.normal(0, sigma, (2, *volume.data.shape))
    return Volume(np.hypot(volume.data + real, imaginary), volume.affine, volume.index)


def volreg(base, series):
    """3dvolreg's poses and resliced data (x, y, z, time) for volumes on the base's grid."""
    # It ignores obliquity, so it gets a plain grid.
    plain = np.diag([*np.linalg.norm(base.affine[:3, :3], axis=0), 1])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, values in ("base", base.data), ("in", np.stack([v.data for v in series], -1)):
            nibabel.Nifti1Image(values.astype(np.float32), plain).to_filename(
                folder / f"{name}.nii"
            )
        arguments = "-heptic -base base.nii -1Dmatrix_save m.1D -prefix out.nii in.nii"
        subprocess.run(
            [program("3dvolreg"), *arguments.split()], cwd=folder, check=True, capture_output=True
        )
        rows = np.loadtxt(folder / "m.1D").reshape(-1, 3, 4)
        resliced = read(folder / "out.nii").data
    to_world = base.affine @ np.linalg.inv(plain) @ LPS
    poses = [to_world @ np.vstack([m, [0, 0, 0, 1]]) @ np.linalg.inv(to_world) for m in rows]
    return poses, resliced
