"""Point lists: the point near the organ, and the points that correct an outline."""

from collections.abc import Sequence

import numpy as np
import slicer

from shapeprior.errors import InputError
from shapeprior.scene.coordinates import RAS_LPS, Node, moved
from shapeprior.scene.views import show_scan
from shapeprior.scene.volumes import is_a

Points = Node | Sequence[float] | Sequence[Sequence[float]] | None
"""A point list node, or one or more positions in world RAS, as the Data Probe shows them."""

_COLOURS = {"near": (1.0, 0.85, 0.2), "inside": (0.2, 0.9, 0.3), "outside": (1.0, 0.25, 0.25)}
_ROLE = "ShapePrior.Points"
_OWNER = "ShapePriorPointsOf"


def lps_points(points: Points) -> np.ndarray:
    """(n, 3). A point that is still following the mouse does not count."""
    if is_a(points, "vtkMRMLMarkupsNode"):
        points = _placed_positions(points)
    try:
        positions = np.array([] if points is None else points, dtype=float)
    except (TypeError, ValueError):
        positions = np.full(3, np.nan)
    if positions.size and (positions.shape[-1:] != (3,) or not np.isfinite(positions).all()):
        raise InputError("Points must be a point list node, or positions of three numbers each: R, A and S.")
    return moved(RAS_LPS, positions.reshape(-1, 3))


def add_point_list(volume: Node, role: str) -> Node:
    """An empty list that belongs to one scan, so that it is not applied to the next patient's."""
    name = slicer.mrmlScene.GenerateUniqueName(f"{volume.GetName()} {role}")
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
    node.SetAttribute(_ROLE, role)
    node.SetNodeReferenceID(_OWNER, volume.GetID())
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSelectedColor(*_COLOURS[role])
    node.GetDisplayNode().SetPointLabelsVisibility(False)
    return node


def find_point_list(volume: Node | None, role: str) -> Node | None:
    for node in reversed(slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")):
        if volume is not None and node.GetAttribute(_ROLE) == role and node.GetNodeReference(_OWNER) is volume:
            return node
    return None


def start_placing(node: Node, volume: Node, *, several: bool) -> None:
    """A list for a single point loses the one that it had, if ShapePrior made the list."""
    show_scan(volume)
    if not several and node.GetAttribute(_ROLE):
        node.RemoveAllControlPoints()
    markups = slicer.modules.markups.logic()
    markups.SetActiveList(node)
    markups.StartPlaceMode(several)


def _placed_positions(node: Node) -> list[list[float]]:
    positions = slicer.util.arrayFromMarkupsControlPoints(node, world=True).tolist()
    return [at for n, at in enumerate(positions) if node.GetNthControlPointPositionStatus(n) == node.PositionDefined]
