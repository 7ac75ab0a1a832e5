"""Opens a model file as far as its manifest. The standard library only, so that Slicer can read a card."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shapeprior.errors import InputError
from shapeprior.model.kinds import lookup, whole_number
from shapeprior.model.migrations import from_format_1

FORMAT = 2
MANIFEST = "model.json"
MOST_BYTES = 512 * 2**20  # unpacked
_MOST_MANIFEST_BYTES = 2**20

# zipfile raises RuntimeError for a flag that it does not support, and json for endless nesting.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


@contextmanager
def open_archive(path: Path) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    """The manifest, in the keys of the current format, and the archive. Damage found in the block is an InputError."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_members(archive, path)
            manifest = json.loads(read_member(archive, MANIFEST))
            version = whole_number(1, 10**6).read(lookup(manifest, "format"), "format", {})
            if version > FORMAT:
                raise InputError(f"{path} was saved by a newer ShapePrior (format {version}). Upgrade it.")
            if version == 1:
                manifest = from_format_1(manifest, hashlib.sha256(path.read_bytes()).hexdigest())
            yield manifest, archive
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a ShapePrior model: {error}.") from error


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the size that the archive declares, which has been checked against the limit."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def _check_members(archive: zipfile.ZipFile, path: Path) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MOST_BYTES:
        raise InputError(f"{path} unpacks to {unpacked >> 20} MB, which is more than a model can hold.")
    if MANIFEST not in archive.namelist() or archive.getinfo(MANIFEST).file_size > _MOST_MANIFEST_BYTES:
        raise ValueError(f"it has no usable {MANIFEST}")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in archive.infolist()):
        raise ValueError("its compression is unknown")
