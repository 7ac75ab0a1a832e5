"""Placing a node's points and voxels in the world, whatever transform the node is under."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import VTK_DOUBLE, vtkPoints
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

from shapeprior.errors import InputError
from shapeprior.extension.scene import Node
from shapeprior.extension.worker.exchange import VoxelArrays
from shapeprior.geometry.affines import RAS_TO_LPS, affine, transform_points

_ROUNDING_IN_HEADERS = 1e-4  # as the cosine between two axes
_LATTICE_POINTS = 25  # across a slice; every slice has its own, since a series may jump between any two
_MOST_GROWTH = 16  # of the number of voxels, when straightened


def matrix_from(getter: Any) -> np.ndarray:
    """The answer of a VTK method that fills in a matrix."""
    matrix = vtkMatrix4x4()
    getter(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def to_world_matrix(node: Node) -> np.ndarray | None:
    """None under a non-linear transform."""
    parent = node.GetParentTransformNode()
    if parent is None:
        return np.eye(4)
    return matrix_from(parent.GetMatrixTransformToWorld) if parent.IsTransformToWorldLinear() else None


def to_world(node: Node, points: np.ndarray) -> np.ndarray:
    return _between(node.GetParentTransformNode(), None, points)


def from_world(node: Node, points: np.ndarray) -> np.ndarray:
    return _between(None, node.GetParentTransformNode(), points)


def vtk_points(points: np.ndarray) -> vtkPoints:
    return vtkPoints(data=numpy_to_vtk(np.asarray(points, dtype=float).reshape(-1, 3), deep=True))


def world_voxels(node: Node, array: np.ndarray, ijk_to_ras: np.ndarray) -> VoxelArrays:
    """The voxels as the views show them. They keep their grid unless it is bent or sheared."""
    size = array.shape[::-1]
    parent = to_world_matrix(node)
    if parent is not None and _is_rectangular(parent @ ijk_to_ras):
        return VoxelArrays(array, _as_in_header(RAS_TO_LPS @ parent @ ijk_to_ras), size)
    if min(size) < 2:
        raise InputError(f"{node.GetName()} is a single slice. A 3D volume is needed.")
    indices = _lattice(size, 5)
    grid_to_world, grid_size = _straight_grid(indices, to_world(node, transform_points(ijk_to_ras, indices)))
    if not 1 < np.prod(grid_size, dtype=float) < _MOST_GROWTH * array.size or min(grid_size) < 2:
        raise InputError(f"The transform of {node.GetName()} distorts it too much. Check it in the Transforms module.")
    local = from_world(node, transform_points(grid_to_world, _lattice(grid_size, _LATTICE_POINTS)))
    return VoxelArrays(array, RAS_TO_LPS @ grid_to_world, grid_size, transform_points(np.linalg.inv(ijk_to_ras), local))


def _between(source: Node, target: Node, points: np.ndarray) -> np.ndarray:
    transform = vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    result = vtkPoints(data_type=VTK_DOUBLE)
    transform.TransformPoints(vtk_points(points), result)
    return vtk_to_numpy(result.GetData()).reshape(points.shape).copy()


def _as_in_header(matrix: np.ndarray) -> np.ndarray:
    """Slicer inverts a file's matrix twice. That disturbs the last bits, which is enough to move a boundary voxel.

    A header holds single-precision numbers or short decimals, so a number that close to one of them was that one.
    """
    for exact in (matrix.round(8), matrix.astype(np.float32).astype(float)):
        matrix = np.where(np.isclose(matrix, exact, rtol=1e-14, atol=1e-13), exact, matrix)
    return matrix


def _is_rectangular(matrix: np.ndarray) -> bool:
    products = matrix[:3, :3].T @ matrix[:3, :3]
    lengths = np.sqrt(np.diag(products))
    return bool((np.abs(products - np.diag(lengths**2)) < _ROUNDING_IN_HEADERS * np.outer(lengths, lengths)).all())


def _lattice(size: Sequence[int], across: int) -> np.ndarray:
    """Indices [k, j, i, 3] from corner to corner."""
    counts = (across, across, size[2])
    i, j, k = (np.linspace(0, length - 1, count) for length, count in zip(size, counts, strict=True))
    return np.stack(np.meshgrid(k, j, i, indexing="ij")[::-1], axis=-1)


def _straight_grid(indices: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
    """The rectangular grid that keeps the slices' plane and covers all positions."""
    flat_indices, flat_positions = indices.reshape(-1, 3), positions.reshape(-1, 3)
    steps = np.linalg.lstsq(flat_indices - flat_indices.mean(axis=0), flat_positions, rcond=None)[0].T
    axes, lengths = np.linalg.qr(steps)
    axes, spacing = axes * np.sign(np.diag(lengths)), np.abs(np.diag(lengths))
    along = positions @ axes
    # Unevenly spaced slices keep the detail of the close ones, within reason.
    spacing[2] = max(np.diff(along[..., 2].mean(axis=(1, 2))).min(), spacing[2] / 3)
    low, high = along.min(axis=(0, 1, 2)), along.max(axis=(0, 1, 2))
    size = tuple(int(count) + 1 for count in np.round((high - low) / np.maximum(spacing, 1e-6)))
    return affine(axes * spacing, axes @ low), size
