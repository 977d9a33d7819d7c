"""Realignment by AFNI's 3dvolreg, called through nipype once a volume, as in the paper."""

import os
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

import nibabel
import numpy as np

from decnef.core.errors import DecnefError
from decnef.core.extras import require_extra
from decnef.core.volume import Floats, Image
from decnef.preprocessing.field import Field, columns
from decnef.preprocessing.geometry import (
    RAS_TO_LPS,
    canonical,
    displacement_mm,
    motion_from_pose,
    same_grid,
    transform,
    voxel_size_mm,
)

# The displacement up to which 3dvolreg finds the head unaided.
CAPTURE_MM = 15.0


class Volreg:
    """`reference` has its axes in canonical order."""

    def __init__(self, reference: Image) -> None:
        require_extra("afni", 'realignment = "afni"')
        if which("3dvolreg") is None:
            raise DecnefError(
                'realignment = "afni" needs AFNI\'s 3dvolreg, which is not on the PATH. '
                'Install AFNI, or set realignment = "builtin" under [preprocessing].'
            )
        # nipype reports its use over the network unless these are set before its import.
        os.environ.update(NIPYPE_NO_ET="1", NO_ET="1")
        self._reference = reference
        # 3dvolreg ignores obliquity, so its files get a plain grid.
        self._plain = np.diag([*voxel_size_mm(reference.affine), 1.0])
        self._afni_to_world = reference.affine @ np.linalg.inv(self._plain) @ RAS_TO_LPS
        if self.realign(reference, np.eye(4)) is None:
            raise DecnefError(
                f"{which('3dvolreg')} failed on the reference volume. Check that it runs in a "
                'terminal, or set realignment = "builtin" under [preprocessing].'
            )

    def realign(self, volume: Image, rough_pose: Floats) -> tuple[Floats, Field] | None:
        """The pose and the resliced volume, or None if the program fails.

        A volume on another grid, or far from the reference, is first resampled at `rough_pose`.
        """
        from nipype.interfaces import afni

        data, start = self._on_grid(canonical(volume), rough_pose)
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for name, values in ("base.nii", self._reference.data), ("volume.nii", data):
                image = nibabel.Nifti1Image(values.astype(np.float32), self._plain)
                image.to_filename(folder / name)
            command = afni.Volreg(
                in_file=folder / "volume.nii",
                basefile=folder / "base.nii",
                out_file=folder / "realigned.nii",
                oned_file=folder / "motion.1D",
                md1d_file=folder / "displacement.1D",
                oned_matrix_save=folder / "matrix.aff12.1D",
                interp="heptic",
                terminal_output="allatonce",
            )
            try:
                command.run()
                rows = np.loadtxt(folder / "matrix.aff12.1D").reshape(3, 4)
                output = nibabel.Nifti1Image.from_bytes((folder / "realigned.nii").read_bytes())
            except (RuntimeError, OSError, ValueError):
                return None
        matrix = np.vstack([rows, [0, 0, 0, 1]])
        pose = start @ self._afni_to_world @ matrix @ np.linalg.inv(self._afni_to_world)
        resliced = output.get_fdata().reshape(data.shape)
        return pose, Field.of(Image(resliced, self._reference.affine))

    def _on_grid(self, volume: Image, rough_pose: Floats) -> tuple[Floats, Floats]:
        reference = self._reference
        near = displacement_mm(motion_from_pose(rough_pose)) < CAPTURE_MM
        if near and same_grid(volume, reference):
            return volume.data, np.eye(4)
        shape, field = reference.data.shape, Field.of(volume)
        points = columns(transform(reference.affine, np.indices(shape).reshape(3, -1).T))
        values = field.heptic(rough_pose, points)[0].reshape(shape)
        # 3dvolreg cannot leave out what today's slices miss, so the reference stands in there.
        seen = field.at(rough_pose, points)[1].reshape(shape) > -0.5
        gain = values[seen].sum() / reference.data[seen].sum()
        return np.where(seen, values, gain * reference.data), rough_pose
