"""Mesh files, with the space that they declare. trimesh reads PLY, on which VTK can crash, and VTK does the rest."""

import io
import os
import pkgutil
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringArray, vtkStringOutputWindow
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkStaticCleanPolyData, vtkTriangleFilter

from shapeprior.errors import InputError
from shapeprior.geometry.affines import swap_ras_lps
from shapeprior.geometry.surfaces import make_surface, points_of, triangles_of
from shapeprior.io.damage import damaged, reading
from shapeprior.io.formats import extension

MOST_MESH_BYTES = 2**31
_SAME_POINT = 1e-5  # of the mesh's diagonal
_FARTHEST = 1e9  # mm
_PLY_ERRORS = (ValueError, LookupError, TypeError, UnboundLocalError)  # the last if the faces' list is misnamed
# By name, because each of VTK's modules is slow to import.
_READERS = {
    ".stl": "vtkmodules.vtkIOGeometry:vtkSTLReader",
    ".obj": "vtkmodules.vtkIOGeometry:vtkOBJReader",
    ".vtk": "vtkmodules.vtkIOLegacy:vtkDataSetReader",
    ".vtp": "vtkmodules.vtkIOXML:vtkXMLPolyDataReader",
}
_WRITERS = {
    ".stl": "vtkmodules.vtkIOGeometry:vtkSTLWriter",
    ".ply": "vtkmodules.vtkIOPLY:vtkPLYWriter",
    ".vtp": "vtkmodules.vtkIOXML:vtkXMLPolyDataWriter",
}


def read_surface(source: str | Path | vtkPolyData) -> vtkPolyData:
    """Triangles in LPS, with duplicate points merged. A file that declares no space is LPS, as in Slicer."""
    if isinstance(source, vtkPolyData):
        return _tidied(source, "The surface")
    path = Path(source)
    with reading(path), np.errstate(all="ignore"):
        if path.stat().st_size > MOST_MESH_BYTES:
            raise InputError(f"{path} is larger than the limit for a mesh, {MOST_MESH_BYTES:,} bytes. Decimate it.")
        content = path.read_bytes()
        if not _is_whole(content, extension(path)):
            raise damaged(path, "it does not start or end as its format does")
        stored = _read_ply(content, path) if extension(path) == ".ply" else _read_with_vtk(path)
        surface = _tidied(stored, str(path))
    declared = stored.GetFieldData().GetAbstractArray("SPACE")
    if declared.GetValue(0) == "RAS" if declared else b"SPACE=RAS" in content[:1000]:
        return make_surface(swap_ras_lps(points_of(surface)), triangles_of(surface))
    return surface


def write_mesh(surface: vtkPolyData, path: Path) -> None:
    declared = vtkPolyData()
    declared.CopyStructure(surface)
    writer = pkgutil.resolve_name(_WRITERS[extension(path)])()
    if extension(path) == ".vtp":
        declared.GetPointData().ShallowCopy(surface.GetPointData())
        space = vtkStringArray()
        space.SetName("SPACE")
        space.InsertNextValue("LPS")
        declared.GetFieldData().AddArray(space)
    else:
        writer.SetFileTypeToBinary()
        declare = writer.AddComment if extension(path) == ".ply" else writer.SetHeader
        declare("ShapePrior output. SPACE=LPS")  # as Slicer writes and reads it
    writer.SetInputData(declared)
    writer.SetFileName(os.fsencode(path))
    with _vtk_messages():
        writer.Write()
    content = path.read_bytes()  # VTK does not always notice a full disk
    # A point is three floats, and a triangle a count and three indices.
    ply_length = 3 * 4 * surface.GetNumberOfPoints() + (1 + 3 * 4) * surface.GetNumberOfPolys()
    is_short_ply = extension(path) == ".ply" and len(content.partition(b"end_header\n")[2]) < ply_length
    if writer.GetErrorCode() or is_short_ply or not _is_whole(content, extension(path)):
        raise OSError("it came out incomplete. Is the disk full?")


def _read_ply(content: bytes, path: Path) -> vtkPolyData:
    from trimesh.exchange.ply import load_ply

    with reading(path, "PLY (a binary one must not mix triangles with other faces)", _PLY_ERRORS):
        mesh = load_ply(io.BytesIO(content), fix_texture=False, skip_materials=True)
        points = np.asarray(mesh.get("vertices", ()), float).reshape(-1, 3)
        faces = np.asarray(mesh.get("faces", ()), np.int64)
    return make_surface(points, faces if faces.size else np.zeros((0, 3)))


def _read_with_vtk(path: Path) -> vtkPolyData:
    reader = pkgutil.resolve_name(_READERS[extension(path)])()
    reader.SetFileName(os.fsencode(path))
    with _vtk_messages() as messages:
        reader.Update()
    stored = reader.GetOutput()
    if stored is None or re.search("error", str(messages.GetOutput()).replace(str(path), ""), re.IGNORECASE):
        raise damaged(path, "it cannot be read as a mesh")
    if stored.IsA("vtkImageData"):
        raise InputError(f"{path} holds voxels, in a format with no orientation. Save it as NRRD or NIfTI.")
    if stored.IsA("vtkPolyData"):
        return stored
    outside = pkgutil.resolve_name("vtkmodules.vtkFiltersGeometry:vtkGeometryFilter")()(stored)
    outside.SetFieldData(stored.GetFieldData())
    return outside


@contextmanager
def _vtk_messages() -> Iterator[vtkStringOutputWindow]:
    """Collect what VTK would print. Its readers raise nothing: they complain, and return what they have."""
    usual_window = vtkOutputWindow.GetInstance()
    usual_verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    vtkOutputWindow.SetInstance(messages := vtkStringOutputWindow())
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        yield messages
    finally:
        vtkLogger.SetStderrVerbosity(usual_verbosity)
        vtkOutputWindow.SetInstance(usual_window)


def _is_whole(content: bytes, suffix: str) -> bool:
    """The libraries return part of a file that was cut short."""
    if suffix == ".stl":
        if content.lstrip()[:5].lower() == b"solid" and b"endsolid" in content[-1000:].lower():
            return True
        # A binary one has a title of 80 bytes, the number of triangles, and 50 bytes for each.
        return len(content) >= 84 + 50 * int.from_bytes(content[80:84], "little")
    if suffix == ".ply" and b"format ascii" in content[:100]:
        header, _, body = content.partition(b"end_header")
        return len(body.strip().splitlines()) >= sum(map(int, re.findall(rb"\nelement \w+ (\d+)", header)))
    if suffix == ".vtk":  # VTK crashes on a version that is no number
        return bool(re.match(rb"# vtk DataFile Version \d\.\d\s", content))
    return b"</VTKFile>" in content[-1000:] if suffix == ".vtp" else bool(content)


def _tidied(stored: vtkPolyData, name: str) -> vtkPolyData:
    if not stored.GetNumberOfPolys() + stored.GetNumberOfStrips():
        held = "lines, such as planar contours," if stored.GetNumberOfLines() else "no triangles,"
        raise InputError(f"{name} holds {held} and a closed surface is needed.")
    face_lists = (stored.GetPolys(), stored.GetStrips())
    if not all(cells.IsValid() and cells.GetMaxCellSize() <= stored.GetNumberOfPoints() for cells in face_lists):
        raise InputError(f"{name} is damaged: its list of faces is out of order.")
    used = np.concatenate([vtk_to_numpy(cells.GetConnectivityArray()) for cells in face_lists])
    if not (np.abs(points_of(stored)) < _FARTHEST).all() or used.min() < 0 or used.max() >= stored.GetNumberOfPoints():
        raise InputError(f"{name} is damaged: its faces use points that are missing or absurd.")
    faces = vtkPolyData(points=stored.GetPoints(), polys=stored.GetPolys(), strips=stored.GetStrips())
    merged = vtkStaticCleanPolyData(tolerance=_SAME_POINT)(vtkTriangleFilter()(faces))
    triangles = triangles_of(merged)
    _, distinct = np.unique(np.sort(triangles, axis=1), axis=0, return_index=True)
    if not len(distinct):
        raise InputError(f"{name} holds no triangles, and a closed surface is needed.")
    return make_surface(points_of(merged), triangles[np.sort(distinct)])
