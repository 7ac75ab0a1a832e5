"""Moving between a node's own RAS and the world's."""

from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

from shapeprior.extension.scene import Node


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
    result = vtkPoints()
    result.SetData(numpy_to_vtk(np.asarray(points, dtype=float).reshape(-1, 3), deep=True))
    return result


def _between(source: Node, target: Node, points: np.ndarray) -> np.ndarray:
    transform = vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    result = vtkPoints()
    result.SetDataTypeToDouble()
    transform.TransformPoints(vtk_points(points), result)
    return vtk_to_numpy(result.GetData()).reshape(points.shape).copy()
