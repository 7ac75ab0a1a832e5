"""Refusing files that are too large, cut short or corrupt. ITK returns half a scan for some of them."""

import gzip
import math
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from shapeprior.errors import InputError
from shapeprior.geometry.grids import MOST_VOXELS
from shapeprior.io.native import quiet

_BEST_COMPRESSION = 1100  # deflate cannot exceed 1032 to 1
_CHUNK = 2**20
_GZIP_MAGIC = b"\x1f\x8b"


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged or incomplete: {cause}. Copy or export it again.")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Silence the libraries, and turn whatever they raise on a bad file into one message."""
    try:
        with quiet(), np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except FileNotFoundError as error:
        needed = "" if str(error.filename) == str(path) else f" needs {error.filename}, which"
        raise InputError(f"{path}{needed} does not exist.") from error
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: permission denied.") from error
    except Exception as error:  # each library has its own kinds, and none lists them
        if isinstance(error, MemoryError) or "allocate" in str(error) or "bad_alloc" in str(error):
            raise InputError(f"{path} does not fit in this computer's memory.") from error
        raise damaged(path, f"it cannot be read as {kind}") from error


def check_size(name: Path | str, size: Sequence[int]) -> None:
    if math.prod(int(count) for count in size) > MOST_VOXELS:
        raise InputError(
            f"{name} claims {' x '.join(map(str, size))} voxels, and the limit is {MOST_VOXELS:,}. "
            "If its header is right, crop or downsample it."
        )


def check_room(path: Path, length: int, *, compressed: bool) -> None:
    """Refuse a file too short for `length` bytes, before memory is set aside for them."""
    if path.stat().st_size * (_BEST_COMPRESSION if compressed else 1) < length:
        raise damaged(path, "it is shorter than its header says")


def is_gzip(path: Path, start: int = 0) -> bool:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(2) == _GZIP_MAGIC


def last_bytes(path: Path, count: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - count))
        return file.read()


def gzip_length(path: Path) -> int:
    """The unpacked length, modulo 2**32, with which a whole gzip file ends."""
    return int.from_bytes(last_bytes(path, 4), "little")


def gzip_vouches(path: Path, voxels: np.ndarray, header: bytes = b"") -> bool:
    """Whether the checksum that ends the file is that of the bytes read, which spares unpacking it again."""
    checksum = zlib.crc32(voxels.data, zlib.crc32(header))
    return last_bytes(path, 8) == struct.pack("<II", checksum, (len(header) + voxels.nbytes) % 2**32)


def check_stream(path: Path, start: int, voxels: np.ndarray) -> None:
    """Prove that the gzip or zlib stream at `start` is whole and long enough to have given these voxels."""
    gzipped = is_gzip(path, start)
    if gzip_vouches(path, voxels) if gzipped else last_bytes(path, 4) == struct.pack(">I", zlib.adler32(voxels.data)):
        return
    # Swapped bytes, several gzip members or a trailing newline change the ending of a sound file too.
    with open(path, "rb") as file:
        file.seek(start)
        length = 0
        try:
            for chunk in _gunzip(file) if gzipped else _inflate(file):
                length += len(chunk)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            if "Not a gzipped file" not in str(error):  # which is said of bytes after a sound stream
                raise damaged(path, "its compressed voxels fail their checksum") from error
    if length < voxels.nbytes:
        raise damaged(path, "it is shorter than its header says")


def _gunzip(file: BinaryIO) -> Iterator[bytes]:
    with gzip.GzipFile(fileobj=file) as stream:
        yield from iter(lambda: stream.read1(_CHUNK), b"")


def _inflate(file: BinaryIO) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    while not stream.eof:
        packed = file.read(_CHUNK // 32)
        if not packed:
            raise EOFError
        yield stream.decompress(packed)
