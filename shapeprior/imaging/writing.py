"""Writing outputs whole or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from shapeprior.errors import InputError


def check_output(path: str | Path, *, overwrite: bool, inputs: Iterable[Any] = ()) -> None:
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or add --overwrite to replace it.")


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        yield Path(folder, path.name)
        os.replace(Path(folder, path.name), path)


def write_mask(
    mask: sitk.Image, path: str | Path, *, name: str = "", colour: Sequence[float] | None = None, terminology: str = ""
) -> None:
    with whole_file(path) as temporary:
        sitk.WriteImage(mask, str(temporary), useCompression=True)


def write_surface(surface: Any, path: str | Path) -> None:
    from vtkmodules.vtkIOGeometry import vtkSTLWriter
    from vtkmodules.vtkIOPLY import vtkPLYWriter
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    writer = {".stl": vtkSTLWriter, ".ply": vtkPLYWriter, ".vtp": vtkXMLPolyDataWriter}[Path(path).suffix]()
    with whole_file(path) as temporary:
        writer.SetInputData(surface)
        writer.SetFileName(str(temporary))
        writer.Write()
