"""Closed-form alignment by first and second moments, in any dimension (Platero et al., section 2)."""

import itertools
from dataclasses import dataclass

import numpy as np

from shapeprior.geometry.affines import affine

# "isotropic" and "per-axis" are the paper's options (a) and (b). "stretch" also matches all second moments, but
# without turning, which suits organs whose principal axes are ill-defined while the patient's axes are not.
SCALINGS = ("stretch", "per-axis", "isotropic")
SWAPPABLE_AXES = 1.5  # principal axes whose variances are within this ratio may be in the other order in another shape


@dataclass(frozen=True)
class Moments:
    centroid: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> "Moments":
        centroid = np.ones(len(points)) @ points / len(points)
        centred = points - centroid
        covariance = centred.T @ centred / len(points)
        # A flat shape, such as a sliver at the edge of a scan, still gets an invertible map.
        return cls(centroid, covariance + np.eye(len(centroid)) * (1e-9 * np.trace(covariance) + 1e-30))


def alignments(shape: Moments, reference: Moments, scaling: str, near: np.ndarray | None = None) -> list[np.ndarray]:
    """Homogeneous maps (2) from the shape onto the reference: x ↦ R_ref W Rᵀ (x - centroid) + centroid_ref.

    Eigenvectors fix neither their signs nor, where eigenvalues are close, their order. Every choice that does
    not reflect is returned, the one that turns least from `near` (by default, the patient's axes) first.
    """
    dimension = len(shape.centroid)
    if scaling == "stretch":
        root = _power(shape.covariance, 0.5)
        linears = [np.linalg.inv(root) @ _power(root @ reference.covariance @ root, 0.5) @ np.linalg.inv(root)]
    else:
        variances, axes = np.linalg.eigh(shape.covariance)
        reference_variances, reference_axes = np.linalg.eigh(reference.covariance)
        linears = []
        for order in map(list, itertools.permutations(range(dimension))):
            if np.abs(np.log(variances[order] / variances)).max() <= np.log(SWAPPABLE_AXES):
                ratios = reference_variances / variances[order]
                scales = np.sqrt(ratios if scaling == "per-axis" else np.prod(ratios) ** (1 / dimension))
                for signs in itertools.product((1, -1), repeat=dimension):
                    linears.append((reference_axes * scales * signs) @ axes[:, order].T)
        wanted = np.eye(dimension) if near is None else near[:-1, :-1]
        linears = sorted((m for m in linears if np.linalg.det(m) > 0), key=lambda m: np.linalg.norm(m - wanted))
    return [affine(linear, reference.centroid - linear @ shape.centroid) for linear in linears]


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 1e-300) ** exponent) @ vectors.T
