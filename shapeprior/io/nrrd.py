"""NRRD, through pynrrd. A Slicer segmentation is a NRRD file that describes its segments in the header."""

import bz2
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
from shapeprior.io.damage import TOO_SHORT, check_size, damaged, reading
from shapeprior.io.frames import Frames, flat_error, images_from_array, millimetres_per

_ERRORS = (nrrd.NRRDError, zlib.error, OSError, LookupError, ValueError, TypeError, ArithmeticError)
_LAS_TO_LPS = np.diag([1.0, -1.0, 1.0, 1.0])
_TO_LPS = {
    "ras": RAS_TO_LPS,
    "rightanteriorsuperior": RAS_TO_LPS,
    "las": _LAS_TO_LPS,
    "leftanteriorsuperior": _LAS_TO_LPS,
}
_SPATIAL_KINDS = ("domain", "space", "time", "???", "none")
# The fields that pynrrd knows only under another spelling.
_FIELD_TYPES: dict[str, Any] = {
    "spacedimension": "int",
    "spacedirections": "double matrix",
    "spaceorigin": "double vector",
    "spaceunits": "quoted string list",
    "centers": "string list",
}


def read_nrrd(path: Path) -> Frames:
    with open(path, "rb") as file:
        # Decoded here, because pynrrd would drop what is not ASCII from names.
        lines = [line.decode(errors="replace").strip() for line in itertools.takewhile(bytes.strip, file)]
        header_length = file.tell()
    fields = [_respelled(*match.groups()) for line in lines if (match := re.fullmatch("([A-Za-z ]+): +(.+)", line))]
    with reading(path, "NRRD", _ERRORS):
        header = nrrd.read_header([lines[0], *fields], _FIELD_TYPES)
        sizes = header["sizes"].tolist()
        check_size(path, sizes)
        data_file = header.pop("datafile", "")
        files = [path.parent / name for name in _data_files(data_file, lines)] if data_file else [path]
        parts = [_read_voxels(header, file, 0 if data_file else header_length, len(files)) for file in files]
        voxels = np.reshape(parts if len(parts) > 1 else parts[0], sizes[::-1]).T

    segment_fields = dict(line.split(":=", 1) for line in lines if line.startswith("Segment") and ":=" in line)
    axes, matrix = _geometry(header | segment_fields, path)
    voxels = np.moveaxis(voxels, axes, range(3)).T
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


def _respelled(name: str, value: str) -> str:
    """Writers vary the letter case, and the spaces in names and vectors. pynrrd takes one spelling only."""
    name = name.lower().replace(" ", "")
    if name != "datafile":
        value = re.sub(r"\(.*?\)", lambda vector: vector[0].replace(" ", "") + " ", value.lower())
    return f"{name}: {value}"


def _data_files(field: str, lines: list[str]) -> list[str]:
    """The names that a .nhdr gives: one, a list on its last lines, or a pattern with the first, last and step."""
    if re.fullmatch(r"LIST( +\d+)?", field):
        return list(itertools.takewhile(lambda line: not line.endswith(f" {field}"), reversed(lines)))[::-1]
    if numbered := re.fullmatch(r"(.*%\d*d.*?) +(\d{1,5}) +(\d{1,5}) +(-?\d+)( +\d+)?", field):
        first, last, step = map(int, numbered.group(2, 3, 4))
        return [numbered[1] % number for number in range(first, last + np.sign(step), step)]
    return [field]


def _read_voxels(header: dict[str, Any], file: Path, start: int, file_count: int) -> np.ndarray:
    """One file's share of the voxels, in a row. They are unpacked here, because pynrrd sets no limit to that."""
    count, encoding = math.prod(header["sizes"].tolist()) // file_count, header["encoding"]
    with open(file, "rb") as stream:
        stream.seek(start)
        content = stream.read().split(b"\n", header.get("lineskip", 0))[-1]
    if encoding in ("gz", "gzip", "bz2", "bzip2"):
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 16) if encoding.startswith("gz") else bz2.BZ2Decompressor()
        # Room for the widest type of voxel, and for another format's header in front.
        content, encoding = unpacker.decompress(content, 8 * count + 2**20), "raw"
        if not unpacker.eof:
            raise damaged(file, "its compressed voxels do not end where its header says")
    if len(content) < count:
        raise damaged(file, TOO_SHORT)
    # From memory, pynrrd takes the voxels that it needs. From a file, it refuses any bytes after them.
    row = {"dimension": 1, "sizes": np.array([count]), "encoding": encoding, "lineskip": 0}
    return nrrd.read_data(header | row, io.BytesIO(content))


def _has_spacing(header: dict[str, Any]) -> bool:
    return "spacedirections" in header or np.isfinite(header.get("spacings", [])).sum() >= 3


def _geometry(header: dict[str, Any], path: Path) -> tuple[list[int], np.ndarray]:
    """Which three of the file's axes are spatial, and the matrix from their indices to LPS mm."""
    count = len(header["sizes"])
    steps = header.get("spacedirections", header.get("spacings", ())) if _has_spacing(header) else np.ones(count)
    kinds = header.get("kinds", ["domain"] * count)
    if len(steps) != count or len(kinds) != count:
        raise damaged(path, "its header does not describe each axis")
    axes = [axis for axis in range(count) if np.isfinite(steps[axis]).all() and kinds[axis] in _SPATIAL_KINDS][:3]
    if len(axes) < 3:
        raise flat_error(path)
    if steps.ndim == 2:
        linear, origin = steps[axes, :3].T, np.nan_to_num(header.get("spaceorigin", np.zeros(3))[:3])
    else:  # the older fields, which give the edge of the first voxel unless the samples are nodes
        edges = np.resize(header.get("axismins", np.nan), count)[axes]
        is_node = np.resize(header.get("centerings", header.get("centers", "cell")), count)[axes] == "node"
        linear, origin = np.diag(steps[axes]), np.nan_to_num(edges + np.where(is_node, 0, steps[axes] / 2))
    if linear.shape != (3, 3) or len(origin) != 3:
        raise damaged(path, "its header does not give positions in three dimensions")
    matrix = _TO_LPS.get(re.sub("[-_ ]|time$|t$", "", header.get("space", "")), np.eye(4)) @ affine(linear, origin)

    extent = re.findall(r"-?\d+", header.get("Segmentation_Extent", ""))
    if header.get("spacedimension") == 4 and len(extent) == 6:
        # Slicer's first layout is RAS without saying so, and its origin is not that of its first voxel.
        matrix = RAS_TO_LPS @ matrix
        matrix[:3, 3] = transform_points(matrix, np.array(extent[::2], dtype=float))

    units = header.get("spaceunits", [])[:3] or [
        unit for axis, unit in enumerate(header.get("units", [])) if axis in axes
    ]
    scales = {millimetres_per(unit, path) for unit in units} or {1.0}
    if len(scales) > 1:
        raise InputError(f"{path} measures its axes in different units ({', '.join(units)}). Use mm for all.")
    matrix[:3] *= scales.pop()
    return axes, matrix
