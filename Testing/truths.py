"""Independent ways to an answer, for tests and benchmarks to compare with."""

import numpy as np

from shapeprior.geometry.surfaces import triangles_of


def edge_uses(surface):
    triangles = triangles_of(surface)
    edges = np.sort(np.concatenate([triangles[:, [0, 1]], triangles[:, [1, 2]], triangles[:, [2, 0]]]), axis=1)
    return np.unique(edges, axis=0, return_counts=True)[1]


def euler_number(surface):
    triangles = triangles_of(surface)
    return len(np.unique(triangles)) - len(edge_uses(surface)) + len(triangles)


def finite_differences(function, point, step=1e-5):
    point = np.asarray(point, float)
    moves = step * np.eye(point.size).reshape(-1, *point.shape)
    return np.reshape([(function(point + move) - function(point - move)) / (2 * step) for move in moves], point.shape)


def sliver07(score):
    """The challenge's score, from overlap error, volume difference, and mean, RMS and maximum distance."""
    errors = np.abs([score[name] for name in SLIVER07_REFERENCES])
    return float(np.mean(np.maximum(0, 100 - 25 * errors / list(SLIVER07_REFERENCES.values()))))


SLIVER07_REFERENCES = {
    "overlap_error_percent": 6.4,
    "volume_difference_percent": 4.7,
    "mean_distance_mm": 1.0,
    "rms_distance_mm": 1.8,
    "max_distance_mm": 19.0,
}
