"""Mesh files, with the space that they declare."""

import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringArray, vtkStringOutputWindow
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkStaticCleanPolyData, vtkTriangleFilter

from shapeprior.errors import InputError
from shapeprior.geometry.affines import RAS_TO_LPS, transform_points
from shapeprior.geometry.surfaces import make_polygons, make_surface, points_of, triangles_of
from shapeprior.io.formats import MESH_EXTENSIONS, extension
from shapeprior.io.integrity import damaged, reading
from shapeprior.io.native import plain_name
from shapeprior.io.ply import parse_ply

MOST_MESH_BYTES = 2**31
_SAME_POINT = 1e-5  # of the mesh's diagonal
_FARTHEST = 1e9  # mm
_DECLARATION = "SPACE=LPS"  # as Slicer writes and reads it
_STL_HEADER, _STL_TRIANGLE = 84, 50


def read_surface(source: str | Path | vtkPolyData) -> vtkPolyData:
    """Triangles in LPS, with duplicate points merged. A file that declares no space is LPS, as in Slicer."""
    if isinstance(source, vtkPolyData):
        return _tidied(source, "The surface")
    path = Path(source)
    if extension(path) not in MESH_EXTENSIONS:
        raise InputError(f"{path} is not in a known mesh format. Use STL, PLY, OBJ, VTK or VTP.")
    with reading(path, "a mesh"):
        if path.stat().st_size > MOST_MESH_BYTES:
            raise InputError(f"{path} is larger than the limit for a mesh, {MOST_MESH_BYTES:,} bytes. Decimate it.")
        content = path.read_bytes()
        if not _is_whole(content, extension(path)):
            raise damaged(path, "it does not start or end as its format does")
        stored = make_polygons(*parse_ply(content)) if extension(path) == ".ply" else _read_with_vtk(path)
        surface = _tidied(stored, str(path))
    declared = stored.GetFieldData().GetAbstractArray("SPACE")
    if declared.GetValue(0) == "RAS" if declared else b"SPACE=RAS" in content[:1000]:
        return make_surface(transform_points(RAS_TO_LPS, points_of(surface)), triangles_of(surface))
    return surface


def save_surface(surface: vtkPolyData, path: Path) -> None:
    """Raises InputError if the file is incomplete: VTK does not always notice a full disk."""
    declared = vtkPolyData()
    declared.CopyStructure(surface)
    declared.GetPointData().ShallowCopy(surface.GetPointData())
    space = vtkStringArray()
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    declared.GetFieldData().AddArray(space)
    writer = _writer(extension(path))
    writer.SetInputData(declared)
    writer.SetFileName(str(path))
    writer.Write()
    with reading(path, "a mesh"):
        content = path.read_bytes()
        if writer.GetErrorCode() or not _is_whole(content, extension(path)):
            raise damaged(path, "it was not written to its end")
        if extension(path) == ".ply" and surface.GetNumberOfPoints():
            parse_ply(content)


def _writer(suffix: str) -> Any:
    if suffix == ".vtp":
        from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

        return vtkXMLPolyDataWriter()
    if suffix == ".ply":
        from vtkmodules.vtkIOPLY import vtkPLYWriter

        writer = vtkPLYWriter()
        writer.AddComment(_DECLARATION)
    else:
        from vtkmodules.vtkIOGeometry import vtkSTLWriter

        writer = vtkSTLWriter()
        writer.SetHeader(f"ShapePrior output. {_DECLARATION}")
    writer.SetFileTypeToBinary()
    return writer


def _reader(suffix: str) -> Any:
    if suffix == ".vtp":
        from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

        return vtkXMLPolyDataReader()
    if suffix == ".vtk":
        from vtkmodules.vtkIOLegacy import vtkDataSetReader

        return vtkDataSetReader()
    from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader

    return vtkOBJReader() if suffix == ".obj" else vtkSTLReader()


def _read_with_vtk(path: Path) -> vtkPolyData:
    reader = _reader(extension(path))
    usual, complaints = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(complaints)  # the readers report there, and return what they have
    try:
        with plain_name(path, extension(path)) as name:
            reader.SetFileName(name)
            reader.Update()
    finally:
        vtkOutputWindow.SetInstance(usual)
    stored = reader.GetOutput()
    if stored is None or re.search("error", complaints.GetOutput().replace(name, ""), re.IGNORECASE):
        raise damaged(path, "it cannot be read as a mesh")
    if stored.IsA("vtkImageData"):
        raise InputError(f"{path} holds voxels, in a format with no orientation. Save it as NRRD or NIfTI.")
    if not stored.IsA("vtkPolyData"):
        from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter

        outside = _filtered(vtkGeometryFilter(), stored)
        outside.SetFieldData(stored.GetFieldData())
        return outside
    return stored


def _is_whole(content: bytes, suffix: str) -> bool:
    """VTK returns part of a short STL file."""
    if suffix == ".stl":
        if content.lstrip()[:5].lower() == b"solid" and b"endsolid" in content[-1000:].lower():
            return True
        claimed = struct.unpack("<I", content[80:_STL_HEADER].rjust(4, b"\xff"))[0]
        return len(content) >= _STL_HEADER + _STL_TRIANGLE * claimed
    if suffix == ".vtk":  # it crashes on a version that is no number
        return bool(re.match(rb"# vtk DataFile Version \d\.\d\s", content))
    return b"</VTKFile>" in content[-1000:] if suffix == ".vtp" else bool(content)


def _tidied(stored: vtkPolyData, name: str) -> vtkPolyData:
    if not stored.GetNumberOfPolys() + stored.GetNumberOfStrips():
        held = "lines, such as planar contours," if stored.GetNumberOfLines() else "no triangles,"
        raise InputError(f"{name} holds {held} and a closed surface is needed.")
    if not all(
        cells.IsValid() and cells.GetMaxCellSize() <= stored.GetNumberOfPoints()
        for cells in (stored.GetPolys(), stored.GetStrips())
    ):
        raise InputError(f"{name} is damaged: its list of faces is out of order.")
    points = points_of(stored)
    used = np.concatenate(
        [vtk_to_numpy(cells.GetConnectivityArray()) for cells in (stored.GetPolys(), stored.GetStrips())]
    )
    if not (np.abs(points) < _FARTHEST).all() or used.min() < 0 or used.max() >= len(points):
        raise InputError(f"{name} is damaged: its faces use points that are missing or absurd.")
    faces = vtkPolyData()
    faces.SetPoints(stored.GetPoints())
    faces.SetPolys(stored.GetPolys())
    faces.SetStrips(stored.GetStrips())
    merger = vtkStaticCleanPolyData()
    merger.SetTolerance(_SAME_POINT)
    merged = _filtered(merger, _filtered(vtkTriangleFilter(), faces))
    triangles = triangles_of(merged)
    _, distinct = np.unique(np.sort(triangles, axis=1), axis=0, return_index=True)
    if not len(distinct):
        raise InputError(f"{name} holds no triangles, and a closed surface is needed.")
    return make_surface(points_of(merged), triangles[np.sort(distinct)])


def _filtered(algorithm: Any, data: Any) -> vtkPolyData:
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()
