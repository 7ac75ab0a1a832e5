"""From a shape to k medial balls (Abhau et al., section 2): poles, their cover, and k-means."""

import numpy as np
from scipy.spatial import Voronoi, distance
from sklearn.cluster import KMeans

from shapeprior.geometry.surfaces import points_of
from shapeprior.priors.balls.target import Target, spread_out

SAMPLES = 1200


def surface_samples(target: Target) -> np.ndarray:
    """Evenly spread points of the smoothed surface."""
    vertices = points_of(target.distance.resample(target.spacing / 2, blur=target.spacing).surface())
    return spread_out(vertices[:: 1 + len(vertices) // 12_000], SAMPLES)


def polar_balls(samples: np.ndarray, target: Target) -> np.ndarray:
    """For each sample, the ball about the farthest vertex of its Voronoi cell that lies inside the shape."""
    voronoi = Voronoi(samples, qhull_options="Qbb QJ")
    inside = np.append(target.distance.interpolate(voronoi.vertices) > 0, False)  # index -1 is the vertex at infinity
    poles = {}
    for sample, region in zip(samples, voronoi.point_region, strict=True):
        cell = np.array(voronoi.regions[region], int)
        cell = cell[inside[cell]]
        if len(cell):
            radii = np.linalg.norm(voronoi.vertices[cell] - sample, axis=1)
            poles[cell[radii.argmax()]] = radii.max()
    return np.column_stack([voronoi.vertices[list(poles)], list(poles.values())])


def cover(gaps: np.ndarray, epsilon: float) -> list[int]:
    """Greedily, few balls that reach every sample once enlarged by `epsilon`. `gaps` is (balls, samples)."""
    reaches = gaps <= epsilon
    open_samples, gains, chosen = np.ones(gaps.shape[1], bool), reaches.sum(1), []
    while gains.max() > 0:
        chosen.append(int(gains.argmax()))
        covered = reaches[chosen[-1]] & open_samples
        open_samples &= ~covered
        gains -= reaches[:, covered].sum(1)
    return chosen


def medial_balls(target: Target, count: int) -> np.ndarray:
    """The paper's `count` balls, before any refit. Fewer, if the shape has too few poles."""
    samples = surface_samples(target)
    poles = polar_balls(samples, target)
    gaps = distance.cdist(poles[:, :3], samples) - poles[:, 3:]
    pruned = poles
    for epsilon in target.spacing * np.geomspace(2, 0.01, 24):
        kept = cover(gaps, epsilon)
        if len(kept) >= 1.3 * count:
            pruned = poles[kept]
            break
    if len(pruned) <= count:
        return pruned
    clusters = KMeans(count, n_init=1, random_state=0).fit(pruned[:, :3])
    to_centres = clusters.transform(pruned[:, :3])
    to_centres[clusters.labels_[:, None] != np.arange(count)] = np.inf
    return pruned[to_centres.argmin(0)]
