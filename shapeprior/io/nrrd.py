"""NRRD, through pynrrd. A Slicer segmentation is a NRRD file that describes its segments in the header."""

import io
import itertools
import math
import re
import zlib
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.geometry.affines import RAS_TO_LPS, affine, transform_points
from shapeprior.geometry.grids import index_to_lps
from shapeprior.io.damage import check_room, check_size, damaged, reading
from shapeprior.io.frames import Frames, flat_error, images_from_array, millimetres_per

_ERRORS = (nrrd.NRRDError, zlib.error, OSError, StopIteration, KeyError, IndexError, ValueError)
_LAS_TO_LPS = np.diag([1.0, -1.0, 1.0, 1.0])
_TO_LPS = {
    "ras": RAS_TO_LPS, "right-anterior-superior": RAS_TO_LPS, "las": _LAS_TO_LPS, "left-anterior-superior": _LAS_TO_LPS,
}  # fmt: skip
_SPATIAL_KINDS = ("domain", "space", "time", "???", "none")

nrrd.reader._READ_CHUNKSIZE = 2**20  # bytes unpacked at once. Its own 4 GB holds a scan in memory three times


def read_nrrd(path: Path) -> Frames:
    with open(path, "rb") as file:
        # pynrrd would drop what is not ASCII from names, and take a writer's own "key:=value" for a field.
        lines = [line.decode(errors="replace") for line in itertools.takewhile(bytes.strip, file)]
        if any(re.match(r"data ?file: *(LIST|.*%\d*d)", line) for line in lines):
            raise InputError(f"{path} keeps its voxels in many files. Save it as one .nrrd file.")
        with reading(path, "NRRD", _ERRORS):
            header = nrrd.read_header([line for line in lines if ":=" not in line or line.startswith("Segment")])
            sizes, encoding = header["sizes"].tolist(), header["encoding"]
        check_size(path, sizes)
        voxel_path = path.parent / header.get("data file", header.get("datafile", path.name)).replace("\0", "")
        check_room(voxel_path, 1 if encoding.startswith("bz") else math.prod(sizes), compressed=encoding != "raw")
        with reading(path, "NRRD", _ERRORS):
            voxels = nrrd.read_data(header, file, str(path))

    axes, matrix = _geometry(header, path)
    voxels = np.moveaxis(voxels, axes, range(3)).T
    segment_fields = {key: value for key, value in header.items() if key.startswith("Segment")}
    return Frames(images_from_array(voxels, matrix, path), _has_spacing(header), segment_fields)


def write_nrrd(mask: sitk.Image, path: Path) -> None:
    """The mask's metadata become the header's "key:=value" lines."""
    matrix = index_to_lps(mask)
    header = {
        "space": "left-posterior-superior",
        "space directions": matrix[:3, :3].T,
        "space origin": matrix[:3, 3],
        "kinds": ["domain"] * 3,
    }
    stream = io.BytesIO()
    nrrd.write(stream, np.asarray(sitk.GetArrayViewFromImage(mask)), header, compression_level=1, index_order="C")
    # pynrrd writes ASCII alone, so the segment's name is added here. It replaces the opening comment and its date.
    fields = "".join(f"{key}:={mask.GetMetaData(key)}\n" for key in mask.GetMetaDataKeys())
    written_header, voxels = stream.getvalue().split(b"\n\n", 1)
    path.write_bytes(re.sub(rb"\n#.*", b"", written_header) + f"\n{fields}\n".encode() + voxels)


def _has_spacing(header: dict[str, Any]) -> bool:
    return "space directions" in header or np.isfinite(header.get("spacings", [])).sum() >= 3


def _geometry(header: dict[str, Any], path: Path) -> tuple[list[int], np.ndarray]:
    """Which three of the file's axes are spatial, and the matrix from their indices to LPS mm."""
    count = header["dimension"]
    steps = header.get("space directions", header.get("spacings", ())) if _has_spacing(header) else np.ones(count)
    kinds = header.get("kinds", ["domain"] * count)
    if len(steps) != count or len(kinds) != count:
        raise damaged(path, "its header does not describe each axis")
    axes = [axis for axis in range(count) if np.isfinite(steps[axis]).all() and kinds[axis] in _SPATIAL_KINDS][:3]
    if len(axes) < 3:
        raise flat_error(path)
    if steps.ndim == 2:
        linear, origin = steps[axes, :3].T, header.get("space origin", np.zeros(3))[:3]
    else:  # the older fields, which give the edge of the first voxel unless the samples are nodes
        edges = np.resize(header.get("axis mins", np.nan), count)[axes]
        to_centre = 0 if "node" in header.get("centerings", header.get("centers", ())) else steps[axes] / 2
        linear, origin = np.diag(steps[axes]), np.nan_to_num(edges + to_centre)
    if linear.shape != (3, 3) or len(origin) != 3:
        raise damaged(path, "its header does not give positions in three dimensions")
    matrix = _TO_LPS.get(re.sub("-time$|t$", "", header.get("space", "").lower()), np.eye(4)) @ affine(linear, origin)

    extent = re.findall(r"-?\d+", header.get("Segmentation_Extent", ""))
    if header.get("space dimension") == 4 and len(extent) == 6:
        # Slicer's first layout is RAS without saying so, and its origin is not that of its first voxel.
        matrix = RAS_TO_LPS @ matrix
        matrix[:3, 3] = transform_points(matrix, np.array(extent[::2], dtype=float))

    units = header.get("space units", [])[:3] or [
        unit for axis, unit in enumerate(header.get("units", [])) if axis in axes
    ]
    scales = {millimetres_per(unit, path) for unit in units} or {1.0}
    if len(scales) > 1:
        raise InputError(f"{path} measures its axes in different units ({', '.join(units)}). Use mm for all.")
    matrix[:3] *= scales.pop()
    return axes, matrix
