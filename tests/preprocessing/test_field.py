import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from decnef.core.volume import Image
from decnef.preprocessing.field import Field, columns
from decnef.preprocessing.geometry import motion_from_pose, pose_from_motion

shapes = st.tuples(*[st.integers(1, 9)] * 3)
seeds = st.integers(0, 1000)


@given(shapes, seeds)
def test_linear_values_match_scipy_inside_and_outside_any_grid(shape, seed):
    rng = np.random.default_rng(seed)
    data, points = rng.normal(size=shape), rng.uniform(-3, 12, (50, 3))
    values, depth = Field.of(Image(data, np.eye(4))).at(np.eye(4), columns(points))
    expected = ndimage.map_coordinates(data, points.T, order=1, mode="nearest")
    np.testing.assert_allclose(values, expected, atol=1e-4)
    edge = np.minimum(points, np.subtract(shape, 1) - points).min(axis=1)
    np.testing.assert_allclose(depth, edge, atol=1e-4)


@given(seeds)
def test_heptic_values_are_exact_for_polynomials_of_degree_seven(seed):
    rng = np.random.default_rng(seed)
    factors = [np.polynomial.Polynomial(rng.normal(size=8), domain=[0, 11]) for _ in range(3)]

    def polynomial(i, j, k):
        return factors[0](i) * factors[1](j) * factors[2](k)

    points = columns(rng.uniform(3, 8, (20, 3)))
    field = Field.of(Image(np.fromfunction(polynomial, (12, 12, 12)), np.eye(4)))
    values, outside = field.heptic(np.eye(4), points)
    np.testing.assert_allclose(values, polynomial(*points.astype(float)), atol=1e-5)
    assert outside == 0


def test_wild_coordinates_stay_inside_the_array():
    field = Field.of(Image(np.full((4, 5, 6), 7), np.eye(4)))
    points = columns(np.array([[np.nan, 0, 0], [np.inf, 1, 1], [-1e30, 1e30, 2]]))
    np.testing.assert_allclose(field.at(np.eye(4), points)[0], 7)
    values, outside = field.heptic(np.eye(4), points)
    np.testing.assert_allclose(values, 7)
    assert outside == 3


@given(st.tuples(*[st.integers(2, 9)] * 3), seeds)
def test_blurring_matches_scipy(shape, seed):
    expected = data = np.random.default_rng(seed).normal(size=shape)
    sizes = (3, 4, 5)
    for axis, size in enumerate(sizes):
        side = (2 / size) ** 2 / 2
        expected = ndimage.convolve1d(expected, [side, 1 - 2 * side, side], axis, mode="nearest")
    blurred = Field.of(Image(data, np.diag([*sizes, 1]))).blurred(2)
    np.testing.assert_allclose(blurred.array.T, expected, atol=1e-5)


@given(st.lists(st.floats(-1.5, 1.5), min_size=6, max_size=6))
def test_motion_is_a_translation_after_turns_about_x_y_and_z(motion):
    pose = pose_from_motion(np.array(motion))
    turn = Rotation.from_euler("xyz", motion[3:]).as_matrix()
    np.testing.assert_allclose(pose[:3], np.column_stack([turn, motion[:3]]), atol=1e-12)
    np.testing.assert_allclose(motion_from_pose(pose), motion, atol=1e-9)


@given(st.tuples(*[st.sampled_from([9, 40, 41, 70])] * 3), seeds)
def test_merged_voxels_are_as_smooth_and_in_the_same_place_in_any_voxel_order(shape, seed):
    rng = np.random.default_rng(seed)
    data, affine = rng.normal(size=shape), np.diag([1.0, 2, 1.5, 1])
    flip = np.eye(4)
    flip[0] = -1, 0, 0, shape[0] - 1
    voxels = (np.array(shape) - 1) / 2 + rng.uniform(-1, 1, (20, 3))
    points = columns(voxels * affine.diagonal()[:3])
    merged, flipped = (
        Field.of(image).blurred(3, 4.5).at(np.eye(4), points)[0]
        for image in (Image(data, affine), Image(data[::-1], affine @ flip))
    )
    smooth = ndimage.gaussian_filter(data, 3 / affine.diagonal()[:3])
    np.testing.assert_allclose(flipped, merged, atol=1e-5)
    expected = ndimage.map_coordinates(smooth, voxels.T, mode="reflect")
    np.testing.assert_allclose(merged, expected, atol=0.02)
