"""From a shape to k medial balls (Abhau et al., section 2): poles, their cover, and k-means."""

import numpy as np
from scipy.spatial import Voronoi, distance
from sklearn.cluster import KMeans

from shapeprior.geometry.surfaces import points_of
from shapeprior.priors.balls.target import Target
from shapeprior.priors.shapes import farthest_point_sample, subsample

SURFACE_SAMPLES = 1200  # each gives at most one pole, so this is ten times the most balls that are chosen unasked
EPSILONS = np.geomspace(2, 0.01, 24)  # voxels; tried in turn, since a smaller ε needs more balls to cover the surface
SURPLUS = 1.3  # the cover has this many times the balls that are wanted, so that k-means has a choice


def surface_samples(target: Target) -> np.ndarray:
    """Evenly spread points of the smoothed surface."""
    vertices = points_of(target.distance.resample(target.spacing / 2, blur=target.spacing).surface())
    return farthest_point_sample(subsample(vertices, most=10 * SURFACE_SAMPLES), SURFACE_SAMPLES)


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
    """A greedy set cover: few balls that reach every sample once enlarged by `epsilon`. `gaps` is (balls, samples)."""
    reaches = gaps <= epsilon
    gains = reaches.sum(1)  # how many samples each ball would newly cover
    chosen = []
    while gains.max() > 0:
        chosen.append(int(gains.argmax()))
        covered = np.flatnonzero(reaches[chosen[-1]])
        gains -= reaches[:, covered].sum(1)
        reaches[:, covered] = False
    return chosen


def medial_balls(target: Target, count: int) -> np.ndarray:
    """The paper's `count` balls, before any refit. Fewer, if the shape has too few poles."""
    samples = surface_samples(target)
    poles = polar_balls(samples, target)
    gaps = distance.cdist(poles[:, :3], samples) - poles[:, 3:]
    pruned = poles
    for epsilon in target.spacing * EPSILONS:
        if len(kept := cover(gaps, epsilon)) >= SURPLUS * count:
            pruned = poles[kept]
            break
    if len(pruned) <= count:
        return pruned
    # Each cluster is represented by its own ball nearest to its centre.
    clusters = KMeans(count, n_init=1, random_state=0).fit(pruned[:, :3])
    is_member = clusters.labels_[:, None] == np.arange(count)
    return pruned[np.where(is_member, clusters.transform(pruned[:, :3]), np.inf).argmin(0)]
