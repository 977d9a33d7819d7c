"""Realignment's accuracy, beside AFNI's 3dvolreg on the same volumes.

python -m tests.benchmarks.realignment
"""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from decnef.preprocessing.roi import place_mask
from decnef.preprocessing.sampler import Sampler
from decnef.protocol.preprocessing import Preprocessing
from tests.preprocessing import heads

VOLUMES = 30
SETTINGS = Preprocessing()


def show(label, errors_mm):
    print(f"{label:<58} median {np.median(errors_mm):.3f} mm, worst {np.max(errors_mm):.3f} mm")


def real_motion(reference, roi):
    sampler, brain = Sampler(reference, roi, SETTINGS), heads.brain_mm(reference)
    for run in 1, 2, 3:
        sampler.start_run()
        found = [sampler.measure(volume) for volume in heads.localiser(run)]
        table = heads.volreg_table(run)
        errors = [heads.error_mm(m.pose, row, brain) for m, row in zip(found, table, strict=True)]
        rejected = [m.rejection for m in found if m.rejection]
        show(f"run {run} against 3dvolreg ({len(rejected)} rejected: {set(rejected)})", errors)


def known_motion(reference, roi):
    brain = heads.brain_mm(reference)
    for label, noise, gain in ("no noise", 0, 0), ("2% noise", 0.02, 0), ("activated", 0.02, 0.1):
        rng = np.random.default_rng(1)
        head = heads.activated(reference, roi, gain)
        truth = [heads.random_pose(rng, *rng.uniform(0, [3, 2])) for _ in range(VOLUMES)]
        series = [heads.noisy(heads.moved(head, pose), rng, noise) for pose in truth]
        base = heads.noisy(reference, rng, noise)
        sampler = Sampler(base, roi, SETTINGS)
        ours = [sampler.measure(volume).pose for volume in series]
        for name, poses in ("decnef", ours), ("3dvolreg", heads.volreg(base, series)[0]):
            errors = list(map(partial(heads.error_mm, points=brain), poses, truth))
            show(f"known motion, {label}: {name}", errors)


def later_day(reference, roi):
    rng, errors = np.random.default_rng(2), []
    sampler, brain = Sampler(reference, roi, SETTINGS), heads.brain_mm(reference)
    for index in rng.integers(heads.WARMUP, 209, VOLUMES):
        pose = heads.random_pose(rng, 20, 15)
        grid = heads.new_grid(reference, rng)
        sampler.start_run()
        found = sampler.measure(heads.moved(heads.localiser(3)[index], pose, grid, mode="constant"))
        truth = pose[:, :3] @ heads.volreg_table(3)[index]
        truth[:, 3] += pose[:, 3]
        errors.append(heads.error_mm(found.pose, truth, brain))
    show("run 3 moved by 20 mm and 15° onto another grid", errors)


def fine_voxels(reference):
    """With and without merging them."""
    for shape, size_mm in ((104, 104, 72), 2.0), ((160, 160, 96), 1.25):
        rng = np.random.default_rng(4)
        head = heads.fine(reference, rng, shape, [size_mm] * 3)
        truth = [heads.random_pose(rng, *rng.uniform(0, [3, 2])) for _ in range(VOLUMES // 3)]
        series = [heads.noisy(heads.moved(head, pose), rng) for pose in truth]
        base, found = heads.noisy(head, rng), {}
        for name, settings in (
            ("decnef", SETTINGS),
            ("unmerged", Preprocessing(realignment_grid_mm=0)),
        ):
            sampler = Sampler(base, np.empty((0, 3)), settings)
            found[name] = [sampler.measure(volume).pose for volume in series]
        for name, poses in (found | {"3dvolreg": heads.volreg(base, series)[0]}).items():
            errors = list(map(partial(heads.error_mm, points=heads.brain_mm(head)), poses, truth))
            show(f"known motion, 2% noise, voxels of {size_mm} mm: {name}", errors)


def main():
    reference = heads.reference()
    roi = place_mask(heads.shared_roi(), reference)
    real_motion(reference, roi)
    known_motion(reference, roi)
    later_day(reference, roi)
    fine_voxels(reference)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
