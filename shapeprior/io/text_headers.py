"""NRRD and MetaImage. SimpleITK reads the voxels, but ignores the header's units and the voxels' checksum."""

import math
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.geometry.affines import RAS_TO_LPS, transform_points
from shapeprior.geometry.grids import index_to_lps, set_index_to_lps
from shapeprior.io.formats import extension
from shapeprior.io.integrity import check_room, check_stream, reading
from shapeprior.io.native import is_plain, plain_name, scratch_folder
from shapeprior.io.volumes import Volumes, millimetres_per, open_with_itk, split_frames

_LONGEST_LINE = 2**20


def read_nrrd(path: Path) -> Volumes:
    with reading(path, "NRRD"):
        header, end = _read_header(path, ":")
        compressed = header.get("encoding") in ("gz", "gzip") and not int(header.get("lineskip", 0))
        image = _read_voxels(path, "NrrdImageIO", header.get("datafile"), end, compressed)
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.startswith("Segment")}
    frames = split_frames(image, path)
    if header.get("spacedimension") == "4" and "Segmentation_Extent" in fields:
        _place_oldest_segmentation(frames, fields["Segmentation_Extent"])
    units = re.findall(r'"([^"]*)"', header.get("spaceunits") or header.get("units", ""))
    if len(units) > 3:  # one for each axis, of which the frames' may come first
        units = units[1:] if image.GetDimension() == 3 else units[:3]
    _scale_to_millimetres(frames, units, path)
    return Volumes(frames, "spacedirections" in header or "spacings" in header, fields)


def read_metaimage(path: Path) -> Volumes:
    with reading(path, "MetaImage"):
        header, end = _read_header(path, "=")
        data_file = None if header["elementdatafile"].upper() == "LOCAL" else header["elementdatafile"]
        image = _read_voxels(path, "MetaImageIO", data_file, end, header.get("compresseddata", "").lower() == "true")
    frames = split_frames(image, path)
    _scale_to_millimetres(frames, [header.get("distanceunits", "").strip("?")], path)
    return Volumes(frames, "elementspacing" in header or "elementsize" in header)


def _read_header(path: Path, separator: str) -> tuple[dict[str, str], int]:
    """The fields, by their names in lower case without spaces, and the byte at which the header ends."""
    header: dict[str, str] = {}
    with open(path, "rb") as file:
        while "elementdatafile" not in header and (line := file.readline(_LONGEST_LINE)):
            if separator == ":" and not line.strip():
                break
            key, _, value = line.decode(errors="surrogateescape").partition(separator)
            if not value.startswith("="):  # NRRD's "key:=value" is the writer's own note
                header[key.lower().replace(" ", "").strip()] = value.strip()
        return header, file.tell()


def _read_voxels(path: Path, image_io: str, data_file: str | None, header_end: int, compressed: bool) -> sitk.Image:
    many_files = data_file is not None and (data_file.startswith("LIST") or "%" in data_file)
    data_path = path if data_file is None or many_files else path.parent / data_file
    with _readable_name(path, data_path, data_file) as name:
        data_path.stat()  # to name a missing file, before ITK fails on it
        reader = open_with_itk(name, image_io, path)
        if not many_files:
            check_room(data_path, math.prod(reader.GetSize()), compressed=compressed)
        image = reader.Execute()
    if compressed and not many_files:
        check_stream(data_path, header_end if data_file is None else 0, sitk.GetArrayViewFromImage(image))
    return image


@contextmanager
def _readable_name(path: Path, data_path: Path, data_file: str | None) -> Iterator[str]:
    suffix = Path("x" + extension(path)).suffix
    if data_path == path or data_file is None or (is_plain(data_path) and is_plain(path) and path.suffix == suffix):
        with plain_name(path, suffix) as name:
            yield name
    else:
        with scratch_folder() as folder:
            shutil.copyfile(data_path, folder / "voxels")
            header = folder / f"header{suffix}"
            header.write_bytes(path.read_bytes().replace(data_file.encode(errors="surrogateescape"), b"voxels"))
            yield str(header)


def _place_oldest_segmentation(layers: list[sitk.Image], extent: str) -> None:
    """Slicer's first layout is RAS without saying so, and its origin is not that of its first voxel."""
    matrix = RAS_TO_LPS @ index_to_lps(layers[0])
    matrix[:3, 3] = transform_points(matrix, np.array(extent.split()[::2], dtype=float))
    for layer in layers:
        set_index_to_lps(layer, matrix)


def _scale_to_millimetres(frames: list[sitk.Image], units: list[str], path: Path) -> None:
    scales = {millimetres_per(unit, path) for unit in units} or {1.0}
    if len(scales) > 1:
        raise InputError(f"{path} measures its axes in different units ({', '.join(units)}). Use mm for all.")
    (scale,) = scales
    for frame in frames:
        frame.SetSpacing([scale * step for step in frame.GetSpacing()])
        frame.SetOrigin([scale * position for position in frame.GetOrigin()])
