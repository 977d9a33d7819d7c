"""From a volume to its realigned ROI values, with a verdict on whether to trust them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from decnef.core.trials import Rejection, Sample
from decnef.core.volume import Floats, Image, Ints, Volume
from decnef.preprocessing.field import Field, columns
from decnef.preprocessing.filters import RoiFilter
from decnef.preprocessing.geometry import canonical, motion_from_pose, same_grid, transform
from decnef.preprocessing.head import finite, shows_anatomy
from decnef.preprocessing.quality import (
    BrainMean,
    Likeness,
    MotionCheck,
    Probes,
    SpikeCheck,
    likeness,
)
from decnef.preprocessing.realign import Realigner
from decnef.protocol.preprocessing import Preprocessing

MIN_SLICES = 8
# Lower than any scanned tissue, even where the field of view holds no background.
MIN_CONTRAST = 0.04
# A pose with this match needs no second opinion, nor does one this near the previous match.
SURE_MATCH = 0.9
MATCH_DROP = 0.03


@dataclass(frozen=True, eq=False)
class Measurement:
    """All numbers are finite. A volume that could not be placed has zeros and the last pose."""

    values: Floats
    """Raw intensities (voxels,)."""
    pose: Floats
    """Takes a world point of the reference to its place in this volume."""
    motion: Floats
    """The pose as x, y, z in mm and then in radians; see `pose_from_motion`."""
    framewise_displacement_mm: float | None
    match: float
    """Correlation with the reference."""
    rejection: Rejection | None
    head: Floats
    """The brain's mean outside the ROI, in percent from the reference's; empty if none is seen."""

    def sample(self, index: int, warmup: bool = False) -> Sample:
        usable = not warmup and self.rejection is None
        return Sample(index, self.values, self.motion, usable, self.head)


def can_realign(reference: Image) -> bool:
    """A thin slab or an image without anatomy has too little to align by."""
    thick = bool(min(reference.data.shape) >= MIN_SLICES)
    return thick and shows_anatomy(finite(reference.data), MIN_CONTRAST)


class Sampler:
    """Measures the volumes of a run, in rising order. `roi` is (voxels, 3) on the reference."""

    def __init__(self, reference: Image, roi: Ints, settings: Preprocessing) -> None:
        self._settings = settings
        self._masked_voxels = np.count_nonzero(~np.isfinite(reference.data))
        self._reference = Image(finite(reference.data), reference.affine)
        self._filter = RoiFilter(reference, np.asarray(roi, np.intp).reshape(-1, 3), settings)
        roi = self._filter.voxels
        self._roi_index = np.ravel_multi_index(tuple(roi.T), reference.data.shape, order="F")
        # Interpolating in the order of memory is twice as fast.
        order = np.argsort(self._roi_index, kind="stable")
        self._roi_points = columns(transform(reference.affine, roi[order]))
        self._roi_rank = np.argsort(order)

        realigning = settings.realignment != "off" and can_realign(reference)
        upright = canonical(self._reference) if realigning else self._reference
        self._probes = Probes(upright)
        self._probe_points = columns(self._probes.points_mm)
        self._probe_index = np.ravel_multi_index(
            tuple(self._probes.voxels.T), upright.data.shape, order="F"
        )
        self.brain = BrainMean(upright, self._probes, self._roi_points.T)
        self._realigner = Realigner(upright, settings.realignment_grid_mm) if realigning else None
        self._afni = None
        if realigning and settings.realignment == "afni":
            from decnef.preprocessing.afni import Volreg

            self._afni = Volreg(upright)

        # Run every kernel now, so that none is compiled or loaded in mid-scan.
        self.start_run()
        field = Field.of(self._reference)
        self._locate(field)
        field.heptic(self._pose, self._roi_points)
        self.start_run()

    def start_run(self) -> None:
        """Forget all earlier volumes."""
        self._filter.start_run()
        self._pose: Floats = np.eye(4)
        self._last_match: float | None = None
        self._spikes = SpikeCheck(self._settings.max_signal_change, self._probes.anatomical)
        centre_mm = self._realigner.centre_mm if self._realigner else np.zeros(3)
        self._motion = MotionCheck(self._settings.max_displacement_mm, centre_mm)

    def measure(self, volume: Volume) -> Measurement:
        found = self._measure(volume)
        if not (self._settings.smoothing_mm or self._settings.slice_timing):
            return found
        is_usable = found.rejection is None
        affine = volume.affine if is_usable else self._reference.affine
        to_voxels = np.linalg.pinv(affine) @ found.pose
        return replace(
            found, values=self._filter.apply(found.values, volume.index, to_voxels, is_usable)
        )

    def _measure(self, volume: Volume) -> Measurement:
        image = self._readable(volume)
        if image is None:
            return self._unplaced("mismatch")
        if self._realigner is None and same_grid(image, self._reference):
            flat = image.data.ravel(order="F")
            probed = flat[self._probe_index].astype(np.float64)
            head = likeness(probed, self._probes.values)
            values = flat[self._roi_index].astype(np.float64)
            rejection = "mismatch" if self._differs(head) else self._spike(head, values)
            brain = self.brain.percent(probed)
            return Measurement(values, np.eye(4), np.zeros(6), None, head.match, rejection, brain)
        if not (np.isfinite(image.affine).all() and abs(np.linalg.det(image.affine)) > 1e-9):
            return self._unplaced("alignment")
        return self._resample(image, volume.index)

    def _resample(self, image: Image, index: int) -> Measurement:
        field = Field.of(image)
        located = self._locate(field)
        if located is None:
            return self._unplaced("alignment")
        pose, head, probed = located
        if self._differs(head):
            return self._unplaced("mismatch", head.match)
        values, outside = field.heptic(pose, self._roi_points)
        if self._afni:
            resliced = self._afni.realign(image, pose)
            if resliced is None:
                return self._unplaced("alignment")
            pose, values = resliced[0], resliced[1].heptic(np.eye(4), self._roi_points)[0]

        values = values.take(self._roi_rank)
        too_far_out = outside > self._settings.max_roi_outside * len(values)
        rejection: Rejection | None = "field_of_view" if too_far_out else self._spike(head, values)
        framewise_mm = None
        if self._realigner:
            framewise_mm, moved = self._motion.step(index, pose)
            rejection = rejection or ("motion" if moved else None)
        if rejection != "spike":
            self._pose, self._last_match = pose, head.match
        motion, brain = motion_from_pose(pose), self.brain.percent(probed)
        return Measurement(values, pose, motion, framewise_mm, head.match, rejection, brain)

    def _readable(self, volume: Volume) -> Image | None:
        data = volume.data
        if data.ndim != 3 or data.dtype.kind not in "iuf" or not data.any():
            return None
        # The comparison fails for NaN, and for sizes whose sums would overflow.
        if data.dtype.kind != "f" or -1e30 < data.min() <= data.max() < 1e30:
            return volume
        sound = np.abs(data) < 1e30
        if data.size - np.count_nonzero(sound) > self._masked_voxels:
            return None
        return Image(np.where(sound, data, 0), volume.affine)

    def _locate(self, field: Field) -> tuple[Floats, Likeness, Floats] | None:
        """The best of ever wider searches, stopping at the first that is convincing."""
        enough = SURE_MATCH
        if self._last_match is not None:
            enough = self._last_match - MATCH_DROP
        best = None
        for pose in self._candidates(field):
            if pose is None:
                continue
            values, depth = field.at(pose, self._probe_points)
            seen = depth > -0.01
            head = likeness(values[seen].astype(np.float64), self._probes.values[seen])
            if best is None or head.match > best[1].match:
                best = pose, head, values
            if head.match >= enough:
                break
        return best

    def _candidates(self, field: Field) -> Iterator[Floats | None]:
        if self._realigner is None:
            yield np.eye(4)
            return
        if self._last_match is not None:
            yield self._realigner.track(field, self._pose)
        yield self._realigner.search(field, widely=False)
        yield self._realigner.search(field, widely=True)

    def _differs(self, head: Likeness) -> bool:
        return self._probes.anatomical and head.match < self._settings.min_match

    def _spike(self, head: Likeness, values: Floats) -> Rejection | None:
        spiked = self._probes.magnitude and self._spikes.is_spike(head, float(values.sum()))
        return "spike" if spiked else None

    def _unplaced(self, rejection: Rejection, match: float = 0.0) -> Measurement:
        values = np.zeros(self._roi_index.size)
        motion, brain = motion_from_pose(self._pose), self.brain.percent(self._probes.values)
        return Measurement(values, self._pose, motion, None, match, rejection, brain)
