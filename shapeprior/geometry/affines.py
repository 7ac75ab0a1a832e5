"""Matrices and points in the patient. numpy only, so that Slicer's own process can import it."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from shapeprior.errors import InputError, Parameter

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # its own inverse
MIRROR = np.array([-1.0, 1.0, 1.0])  # multiplying a point by it swaps left and right


def affine(linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The homogeneous matrix of x ↦ linear @ x + shift."""
    matrix = np.eye(len(shift) + 1)
    matrix[:-1, :-1] = linear
    matrix[:-1, -1] = shift
    return matrix


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a homogeneous matrix to one point or to (n, 3) points."""
    return points @ matrix[:-1, :-1].T + matrix[:-1, -1]


def swap_ras_lps(points: ArrayLike) -> np.ndarray:
    """RAS points as LPS, or LPS points as RAS."""
    return np.asarray(points, float) * RAS_TO_LPS.diagonal()[:3]


def mirror_if(mirrored: bool, points: np.ndarray) -> np.ndarray:
    """The points, reflected in the plane x = 0 if `mirrored`."""
    return points * MIRROR if mirrored else points


def box_corners(low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """The (8, 3) corners of a box."""
    return np.array(list(itertools.product(*np.transpose([low, high]))), float)


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    """The rotation nearest to a matrix, and never a reflection: Kabsch's solution, and (16) of Abhau et al."""
    left, _, right = np.linalg.svd(matrix)
    left[:, -1] *= np.sign(np.linalg.det(left @ right))
    return left @ right


def as_points(value: ArrayLike | None, parameter: str) -> np.ndarray:
    """What a user gave for `parameter`, as (n, 3) finite numbers. It may be None, one point or several."""
    problem = InputError(Parameter(parameter), f" takes points of three finite numbers each, not {value!r}.")
    try:
        points = np.atleast_2d(np.asarray(() if value is None else value, float))
    except (TypeError, ValueError):
        raise problem from None
    if points.size and (points.shape[1:] != (3,) or not np.isfinite(points).all()):
        raise problem
    return points.reshape(-1, 3)
