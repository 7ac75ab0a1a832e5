"""Finds model files and reads their cards. Importable inside Slicer: the standard library only."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shapeprior.errors import InputError
from shapeprior.models.card import Card
from shapeprior.models.records import restore

FORMAT = 1
MANIFEST = "model.json"
LARGEST = 512 * 2**20  # bytes, unpacked

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    RuntimeError,
)


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("bundled").glob("*.spmodel"))}


def read_card(source: str | Path) -> Card:
    with opened(source) as (manifest, _):
        return restore(Card, manifest["model"]["card"])


@contextmanager
def opened(source: str | Path) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    """A model's manifest and archive. Whatever goes wrong while they are read becomes one InputError."""
    path = Path(source)
    if not path.is_file():
        if str(source) not in bundled():
            raise InputError(f"{source} is neither a model file nor a bundled model ({', '.join(bundled())}).")
        path = bundled()[str(source)]
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > LARGEST or archive.getinfo(MANIFEST).file_size > 2**20:
                raise InputError(f"{path} unpacks to {unpacked >> 20} MB, which is more than a model can hold.")
            if any(
                member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in archive.infolist()
            ):
                raise ValueError("unknown compression")
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] > FORMAT:
                raise InputError(f"{path} was saved by a newer ShapePrior (format {manifest['format']}). Upgrade it.")
            yield manifest, archive
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a ShapePrior model: {error}.") from error
