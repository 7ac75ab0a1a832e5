"""MetaImage, through SimpleITK. ITK ignores the header's units and the voxels' checksum, so those are read here."""

import math
import re
import tempfile
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapeprior.io.damage import TOO_SHORT, check_size, damaged, reading
from shapeprior.io.frames import Frames, millimetres_per, split_frames

_LONGEST_HEADER = 2**20  # bytes
_CHUNK = 2**15  # compressed bytes, which unpack to 34 MB at most


def read_metaimage(path: Path) -> Frames:
    with open(path, "rb") as file:
        header = re.match(rb"(.*?)ElementDataFile[ \t]*=([^\n\0]+)(\n|\Z)", file.read(_LONGEST_HEADER), re.DOTALL)
    if header is None:
        raise damaged(path, "it does not start with a MetaImage header")
    fields = dict(re.findall(r"(\w+)[ \t]*=[ \t]*(.*)", header[0].decode(errors="replace").replace("\r", "")))
    data_file = header[2].decode(errors="replace").strip()
    voxel_path, start = (path, header.end()) if data_file.upper() == "LOCAL" else (path.parent / data_file, 0)
    length = math.inf if re.match(r"LIST|.*%\d*d", data_file) else _stored_length(voxel_path, start, fields)

    if length == math.inf or f"{path}{voxel_path}".isascii():
        image = _read_with_itk(path, path, length, fields)
    else:  # on Windows, ITK cannot open other names
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "copy.mha")
            copy.write_bytes(header[1] + b"ElementDataFile = LOCAL\n" + voxel_path.read_bytes()[start:])
            image = _read_with_itk(copy, path, length, fields)
    scale = millimetres_per(fields.get("DistanceUnits", "").strip("? "), path)
    image.SetSpacing([scale * step for step in image.GetSpacing()])
    image.SetOrigin([scale * position for position in image.GetOrigin()])
    return Frames(split_frames(image, path), has_spacing="ElementSpacing" in fields or "ElementSize" in fields)


def write_metaimage(mask: sitk.Image, path: Path) -> None:
    # ITK's writer does not notice a full disk.
    voxels = zlib.compress(np.asarray(sitk.GetArrayViewFromImage(mask)).data, level=1)
    fields = {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryData": True,
        "CompressedData": True,
        "CompressedDataSize": len(voxels),
        "TransformMatrix": np.reshape(mask.GetDirection(), (3, 3)).T,
        "Offset": mask.GetOrigin(),
        "ElementSpacing": mask.GetSpacing(),
        "DimSize": mask.GetSize(),
        "ElementType": "MET_UCHAR",
        "ElementDataFile": "LOCAL",
    }
    header = "".join(f"{key} = {' '.join(map(str, np.ravel(value)))}\n" for key, value in fields.items())
    path.write_bytes(header.encode() + voxels)


def _stored_length(path: Path, start: int, fields: dict[str, str]) -> int:
    """The bytes of voxels that the file holds from `start` on. Compressed ones must pass their checksum."""
    if not fields.get("CompressedData", "").startswith(("T", "t", "1")):
        return path.stat().st_size - start
    stream = zlib.decompressobj(wbits=zlib.MAX_WBITS | 32)  # zlib or gzip
    with reading(path, "MetaImage", (zlib.error,)), open(path, "rb") as file:
        file.seek(start)
        length = sum(len(stream.decompress(file.read(_CHUNK))) for _ in range(start, path.stat().st_size, _CHUNK))
    # ITK unpacks as many bytes as the header states, or else the whole file, and returns noise if that fails.
    stated = fields.get("CompressedDataSize", "").strip().lstrip("0")
    packed = path.stat().st_size - start - len(stream.unused_data)
    return length if stream.eof and (int(stated) >= packed if stated.isdecimal() else start == 0) else 0


def _read_with_itk(file: Path, name: Path, length: float, fields: dict[str, str]) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(file))
    with reading(name, "MetaImage", (RuntimeError,)):
        reader.ReadImageInformation()
        voxel = sitk.Image([1, 1], reader.GetPixelID())
    size = reader.GetSize() + ((reader.GetNumberOfComponents(),) if reader.GetNumberOfComponents() > 1 else ())
    check_size(name, size)
    is_text = fields.get("BinaryData", "").startswith(("F", "f", "0"))
    if length < math.prod(size) * (1 if is_text else voxel.GetSizeOfPixelComponent()):
        raise damaged(name, TOO_SHORT)
    with reading(name, "MetaImage", (RuntimeError,)):
        return reader.Execute()
