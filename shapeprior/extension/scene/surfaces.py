"""Model nodes to and from meshes."""

from collections.abc import Callable, Sequence

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkGlyph3D, vtkPolyDataNormals, vtkTriangleFilter
from vtkmodules.vtkFiltersSources import vtkSphereSource

from shapeprior.errors import InputError
from shapeprior.extension.scene import Node
from shapeprior.extension.scene.coordinates import to_world, vtk_points
from shapeprior.extension.worker.exchange import MeshArrays
from shapeprior.geometry.affines import RAS_TO_LPS, swap_ras_lps, transform_points


def add_model(name: str, colour: Sequence[float]) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLModelNode", slicer.mrmlScene.GenerateUniqueName(name))
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetColor(*colour)
    return node


def add_temporary_model(name: str, colour: Sequence[float]) -> Node:
    node = add_model(name, colour)
    node.SetSaveWithScene(False)
    node.GetDisplayNode().SetSaveWithScene(False)
    return node


def remove_nodes(*nodes: Node | None) -> None:
    for node in nodes:
        if node is not None and slicer.mrmlScene.IsNodePresent(node):
            slicer.mrmlScene.RemoveNode(node)


def set_mesh(model: Node, mesh: MeshArrays, lps_to_node: np.ndarray = RAS_TO_LPS) -> None:
    triangles = mesh.triangles if np.linalg.det(lps_to_node) > 0 else mesh.triangles[:, ::-1]
    cells = vtkCellArray()
    cells.SetData(3, numpy_to_vtkIdTypeArray(triangles.astype(np.int64).ravel(), deep=True))
    surface = vtkPolyData(points=vtk_points(transform_points(lps_to_node, mesh.points)), polys=cells)
    model.SetAndObservePolyData(vtkPolyDataNormals(splitting=False, consistency=False)(surface))


def set_balls(model: Node, balls: np.ndarray) -> None:
    """Draw rows of LPS centre and radius."""
    centres = vtkPolyData(points=vtk_points(swap_ras_lps(balls[:, :3])))
    centres.GetPointData().SetScalars(numpy_to_vtk(np.ascontiguousarray(balls[:, 3]), deep=True))
    sphere = vtkSphereSource(radius=1, theta_resolution=20, phi_resolution=14)
    glyphs = vtkGlyph3D(input_data=centres, source_connection=sphere.GetOutputPort())  # scaled by the scalars
    glyphs.Update()
    model.SetAndObservePolyData(glyphs.GetOutput())


def model_mesh(model: Node) -> MeshArrays:
    """The model as the views show it."""
    surface = model.GetPolyData()
    if surface is None or not surface.GetNumberOfPolys() + surface.GetNumberOfStrips():
        raise InputError(f"The model {model.GetName()} holds no surface.")
    surface = vtkTriangleFilter()(surface)
    points = to_world(model, vtk_to_numpy(surface.GetPoints().GetData()))
    return MeshArrays(
        swap_ras_lps(points), vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3).copy()
    )


class Preview:
    """The evolving surface. It appears with the first mesh and leaves the scene when it is closed."""

    def __init__(self, colour: Sequence[float], on_first: Callable[[list[Node]], object] | None) -> None:
        self._colour = colour
        self._on_first = on_first
        self._model: Node = None

    def show(self, mesh: MeshArrays) -> None:
        first = self._model is None
        if first:
            self._model = add_temporary_model("ShapePrior preview", self._colour)
            self._model.GetDisplayNode().SetOpacity(0.6)
            self._model.GetDisplayNode().SetVisibility2D(True)
        set_mesh(self._model, mesh)
        if first and self._on_first is not None:
            self._on_first([self._model])

    def close(self) -> None:
        remove_nodes(self._model)
