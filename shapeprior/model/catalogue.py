"""Finds model files, opens them as far as the manifest, and reads their cards.

The standard library only, so that Slicer's own process can import it.
"""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shapeprior.errors import InputError
from shapeprior.model.card import METHOD_TITLES, Card
from shapeprior.model.kinds import FLAG, TEXT, Items, Nullable, Record, lookup, number, one_of, require, whole_number
from shapeprior.model.migrations import from_format_1

FORMAT = 2
MANIFEST = "model.json"
MOST_BYTES = 512 * 2**20  # unpacked
_MOST_MANIFEST_BYTES = 2**20

# zipfile raises RuntimeError for a flag that it does not support, and json for endless nesting.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
# In the file, what a card says of the whole model is kept apart from what it says of a structure.
MODEL_CARD = Record(
    dict,
    {
        "scans": ("scans", whole_number(0, 10**6)),
        "data": ("data", TEXT),
        "credit": ("credit", TEXT),
        "licence": ("licence", TEXT),
        "suits": ("suits", TEXT),
        "accuracy": ("accuracy", TEXT),
        "failures": ("failures", TEXT),
    },
)
STRUCTURE_CARD = Record(
    dict,
    {
        "name": ("name", TEXT),
        "colour": ("colour", Items(number(0, 1), 3, 3)),
        "sct_code": ("sct_code", TEXT),
        "method": ("method", one_of(*METHOD_TITLES)),
        "shapes": ("shapes", whole_number(1, 10**6)),
        "paired": ("paired", FLAG),
        "side": ("side", Nullable(one_of("left", "right"))),
    },
)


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


def bundled() -> dict[str, Path]:
    """The files of the models that come with the package, by their names."""
    return {path.stem: path for path in sorted(Path(__file__).with_name("bundled").glob("*.spmodel"))}


def find_model(source: str | Path) -> Path:
    """The file that a path or a bundled model's name stands for."""
    path = Path(source) if Path(source).is_file() else bundled().get(str(source))
    if path is None:
        raise InputError(f"{source} is neither a model file nor a bundled model ({', '.join(bundled())}).")
    return path


def read_card(source: str | Path) -> Card:
    """A model's card, without reading its arrays."""
    with open_archive(find_model(source)) as (manifest, _):
        return card_in(manifest)


def card_in(manifest: dict[str, Any]) -> Card:
    structures = lookup(manifest, "structures")
    require(type(structures) is list and len(structures) == 1, "structures", "a list of one structure")
    return Card(
        **MODEL_CARD.read(lookup(manifest, "card"), "card", {}),
        **STRUCTURE_CARD.read(structures[0], "structures/0", {}),
    )
