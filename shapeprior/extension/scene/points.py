"""Point lists: the point near the organ, and the points that correct an outline."""

from collections.abc import Sequence

import slicer

from shapeprior.extension.scene import Node, views, volumes
from shapeprior.geometry.affines import as_points, swap_ras_lps

# A point list node, or one or more positions in world RAS, as the Data Probe shows them.
Points = Node | Sequence[float] | Sequence[Sequence[float]] | None

_COLOURS = {"near": (1.0, 0.85, 0.2), "inside": (0.2, 0.9, 0.3), "outside": (1.0, 0.25, 0.25)}
_ROLE = "ShapePrior.Points"
_OWNER = "ShapePriorPointsOf"


def lps_points(points: Points, parameter: str) -> list[list[float]]:
    """What was given for `parameter`, in LPS mm. A point that is still following the mouse does not count."""
    positions = _placed_positions(points) if volumes.is_a(points, "vtkMRMLMarkupsNode") else points
    return swap_ras_lps(as_points(positions, parameter)).tolist()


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
    views.show_scan(volume)
    if not several and node.GetAttribute(_ROLE):
        node.RemoveAllControlPoints()
    markups = slicer.modules.markups.logic()
    markups.SetActiveList(node)
    markups.StartPlaceMode(several)


def _placed_positions(node: Node) -> list[list[float]]:
    positions = slicer.util.arrayFromMarkupsControlPoints(node, world=True).tolist()
    return [at for n, at in enumerate(positions) if node.GetNthControlPointPositionStatus(n) == node.PositionDefined]
