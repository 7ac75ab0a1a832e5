"""The box and the component rule, with a threshold in place of the network."""

import numpy as np
import pytest

from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.appearance.segmenter import Segmenter, keep_detected_components
from shapeprior.geometry.volume import Volume

GRID = Volume(np.zeros((120, 30, 30), np.float32), np.array([-70.0, 10, 5]), 1.0)


def block(start, stop, across=slice(11, 19)):
    inside = np.zeros(GRID.array.shape, bool)
    inside[start:stop, across, 11:19] = True
    return inside


def segment(bright, detected):
    """The mask on the whole grid, and the box of each run of the network."""
    shapes = []

    def network(intensities, coordinates):
        shapes.append(intensities.shape)
        return np.where(intensities > -2, np.float32(5), np.float32(-5))

    scan = PreparedScan(GRID.with_array(bright.astype(np.float32)), GRID.with_array(np.ones(bright.shape, bool)))
    rough = GRID.with_array(np.where(detected, 3.0, -3.0))
    log_odds = Segmenter(network, 10.0, calibrated=True).evidence(scan, rough, GRID.positions(detected).mean(0))
    return log_odds.resample_to(GRID, fill=-1.0).array > 0, shapes


@pytest.mark.parametrize("organ", [block(55, 100), block(20, 65), block(30, 90)], ids=["high", "low", "both"])
def test_the_box_grows_until_it_holds_the_organ(organ):
    assert np.array_equal(segment(organ, block(55, 65))[0], organ)


def test_the_box_does_not_grow_where_the_scan_ends():
    mask, shapes = segment(block(0, 10), block(0, 10))
    assert np.array_equal(mask, block(0, 10))
    assert len(shapes) == len(segment(block(55, 65), block(55, 65))[1])


def test_a_leak_is_not_followed_through_the_whole_scan():
    mask, _ = segment(block(0, 120), block(0, 10))
    assert mask[:50].sum() == block(0, 50).sum()
    assert not mask[100:].any()


def test_a_lookalike_beside_the_organ_is_left_out():
    organ = block(55, 65)
    assert np.array_equal(segment(organ | block(55, 65, slice(22, 26)), organ)[0], organ)


def test_components_are_kept_by_the_detected_points_they_hold_and_not_by_their_size():
    small, second, large = block(0, 4), block(10, 20), block(30, 100)
    log_odds = GRID.with_array(np.where(small | second | large, 2, -3).astype(np.float32))
    detected = np.vstack([GRID.positions(small)[:89], GRID.positions(second)[:10], GRID.positions(large)[:1]])
    expected = np.select([small | second, large], [2, -2], -3)
    assert np.array_equal(keep_detected_components(log_odds, detected).array, expected)
