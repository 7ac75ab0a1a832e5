"""Reading surface meshes."""

from pathlib import Path

from vtkmodules.vtkCommonDataModel import vtkPolyData


def read_surface(source: str | Path | vtkPolyData) -> vtkPolyData:
    if isinstance(source, vtkPolyData):
        return source
    from vtkmodules.vtkIOGeometry import vtkSTLReader
    from vtkmodules.vtkIOPLY import vtkPLYReader

    reader = vtkPLYReader() if str(source).endswith(".ply") else vtkSTLReader()
    reader.SetFileName(str(source))
    reader.Update()
    return reader.GetOutput()
