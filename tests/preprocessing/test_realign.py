import os
import shutil
import subprocess
import sys
from functools import partial

import nibabel
import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from scipy import ndimage

from decnef.core.volume import Image, Volume
from decnef.preprocessing import kernels
from decnef.preprocessing.geometry import pose_from_motion
from decnef.preprocessing.roi import place_mask
from decnef.preprocessing.sampler import Sampler
from decnef.protocol.preprocessing import Preprocessing
from tests.preprocessing import heads
from tests.support import ROOT


def sampler_for(reference, **settings):
    return Sampler(reference, place_mask(heads.shared_roi(), reference), Preprocessing(**settings))


def error_mm(pose, truth):
    return heads.error_mm(pose, truth, heads.brain_mm(heads.reference()))


@pytest.mark.parametrize("run", [1, 2, 3])
def test_real_motion_agrees_with_3dvolreg_and_costs_few_volumes(run):
    sampler = sampler_for(heads.reference())
    found = [sampler.measure(volume) for volume in heads.localiser(run)]
    error = partial(heads.error_mm, points=heads.brain_mm(heads.reference()))
    assert np.median(list(map(error, (m.pose for m in found), heads.volreg_table(run)))) < 0.2
    rejections = [m.rejection for m in found if m.rejection]
    assert set(rejections) == {"motion"} and len(rejections) <= 5
    np.testing.assert_allclose(pose_from_motion(found[-1].motion), found[-1].pose, atol=1e-9)


@pytest.mark.parametrize("activation", [0, 0.1])
def test_known_motion_is_recovered_as_well_as_by_3dvolreg(activation):
    rng, reference = np.random.default_rng(0), heads.reference()
    roi = place_mask(heads.shared_roi(), reference)
    truth = [heads.random_pose(rng, *rng.uniform(0, [3, 2])) for _ in range(10)]
    head = heads.activated(reference, roi, activation)
    series = [heads.noisy(heads.moved(head, pose), rng, 0.01) for pose in truth]
    sampler = sampler_for(reference)
    found = [sampler.measure(volume) for volume in series]
    poses, resliced = heads.volreg(reference, series)

    ours = list(map(error_mm, (m.pose for m in found), truth))
    assert max(ours) < 0.1
    assert np.median(ours) <= np.median(list(map(error_mm, poses, truth)))
    values = np.array([m.values for m in found])
    assert np.abs(values - resliced[tuple(roi.T)].T).mean() < 0.005 * values.mean()


def test_merging_fine_voxels_costs_no_accuracy():
    rng = np.random.default_rng(0)
    head = heads.fine(heads.reference(), rng, (97, 96, 60), (2, 2, 2.1))
    truth = heads.random_pose(rng, 2, 1)
    volume = heads.noisy(heads.moved(head, truth), rng)
    merged, plain = (
        error_mm(sampler_for(head, realignment_grid_mm=size).measure(volume).pose, truth)
        for size in (Preprocessing().realignment_grid_mm, 0)
    )
    assert merged != plain and merged < plain + 0.005


@pytest.mark.parametrize("seed", range(5))
def test_a_later_day_with_another_position_grid_gain_and_shading(seed):
    rng, reference = np.random.default_rng(seed), heads.reference()
    truth = heads.random_pose(rng, 20, 15)
    today = heads.moved(
        heads.localiser(1)[6], truth, heads.new_grid(reference, rng), mode="constant"
    )
    shading = np.linspace(2.5, 3.5, today.data.shape[1])[:, None]
    found = sampler_for(reference).measure(Volume(today.data * shading, today.affine, 0))
    assert found.rejection is None
    assert error_mm(found.pose, truth) < 0.3


def test_a_head_far_from_where_the_headers_put_it_is_found():
    reference = heads.reference()
    truth = heads.random_pose(np.random.default_rng(0), 90, 20)
    found = sampler_for(reference).measure(Volume(reference.data, truth @ reference.affine, 0))
    assert error_mm(found.pose, truth) < 0.05


def test_a_skull_stripped_reference_on_a_deobliqued_grid_works():
    oblique = heads.reference()
    grid = (66, 68, 46), nibabel.affines.from_matvec(np.diag([-3.0, -3, 3]), [98, 108, -58])
    plumb = heads.moved(oblique, np.eye(4), grid, order=1, mode="constant")
    brain = ndimage.binary_opening(plumb.data > plumb.data.mean(), iterations=2)
    sampler = sampler_for(Image(plumb.data * brain, plumb.affine))
    for index in 5, 6, 7:
        found = sampler.measure(heads.localiser(1)[index])
        assert found.rejection is None
        assert error_mm(found.pose, heads.volreg_table(1)[index]) < 0.3


def test_a_plain_phantom_is_aligned_by_its_outline():
    rng = np.random.default_rng(0)
    x, y, z = np.indices((40, 44, 30)) - np.reshape([20, 22, 15], (3, 1, 1, 1))
    inside = (x / 12) ** 2 + (y / 17) ** 2 + (z / 9) ** 2 < 1
    phantom = Image(ndimage.gaussian_filter(1000.0 * inside, 0.7), np.diag([3.0, 3, 3, 1]))

    def scanned(pose):
        data = heads.moved(phantom, pose).data + rng.normal(0, 10, inside.shape)
        return Volume(data.clip(0), phantom.affine, 0)

    truth = heads.random_pose(rng, 2, 2, np.array([60, 66, 45]))
    sampler = Sampler(scanned(np.eye(4)), np.argwhere(inside), Preprocessing())
    found = sampler.measure(scanned(truth))
    assert found.rejection is None
    assert heads.error_mm(found.pose, truth, heads.brain_mm(phantom)) < 0.1


def test_voxel_order_and_number_type_change_nothing_and_compile_nothing():
    def twin(volume):
        image = nibabel.Nifti1Image(volume.data.astype(float), volume.affine)
        image = image.as_reoriented([[2, -1], [0, 1], [1, -1]])
        data = np.ascontiguousarray(image.dataobj)
        data.flags.writeable = False
        return Volume(data, image.affine, volume.index)

    first, second = sampler_for(heads.reference()), sampler_for(twin(heads.reference()))
    for volume in heads.localiser(2)[:5]:
        np.testing.assert_allclose(
            first.measure(volume).values, second.measure(twin(volume)).values, rtol=1e-4
        )
    compiled = [value for value in vars(kernels).values() if isinstance(value, Dispatcher)]
    assert max(len(kernel.signatures) for kernel in compiled) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder is moved the Linux way")
@pytest.mark.parametrize("user_cache", [True, False])
def test_kernels_work_when_the_package_folder_cannot_be_written(tmp_path, user_cache):
    shutil.copytree(ROOT / "decnef", tmp_path / "decnef", ignore=shutil.ignore_patterns("__pyc*"))
    # A file in a folder's place stops the superuser too.
    (tmp_path / "decnef" / "preprocessing" / "__pycache__").touch()
    if not user_cache:
        (tmp_path / "cache").touch()
    script = (
        "import numpy as np; from decnef.preprocessing.field import *\n"
        "field = Field.of(Image(np.ones((2, 2, 2)), np.eye(4)))\n"
        "print(field.heptic(np.eye(4), columns(np.eye(3))))"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert b"[1., 1., 1.]" in output
    assert bool(list(tmp_path.glob("cache/**/*heptic*.nbc"))) == user_cache
