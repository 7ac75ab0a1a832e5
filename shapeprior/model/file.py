"""Reading and writing a `.spmodel`: a zip of one JSON manifest and the `.npy` arrays that it names."""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import Any

from shapeprior.io.writing import whole_file
from shapeprior.model.catalogue import (
    FORMAT,
    MANIFEST,
    MODEL_CARD,
    STRUCTURE_CARD,
    card_in,
    find_model,
    open_archive,
    read_member,
)
from shapeprior.model.kinds import TEXT, Members, lookup
from shapeprior.model.schema import APPEARANCE, check_model, structure_schema
from shapeprior.model.trained import TrainedModel


def read_model(source: str | Path) -> TrainedModel:
    """Read and check a model.

    Parameters
    ----------
    source : str or Path
        A model file of any released format, or the name of a bundled model.

    Raises
    ------
    InputError
        If the file is missing, damaged, too large or too new, or if its numbers were edited.
    """
    with open_archive(find_model(source)) as (manifest, archive):
        card = card_in(manifest)
        members = {name: read_member(archive, name) for name in archive.namelist() if name != MANIFEST}
        unused = dict(members)
        model = TrainedModel(
            card=card,
            appearance=APPEARANCE.read(lookup(manifest, "appearance"), "appearance", unused),
            format_1_digest=TEXT.read(lookup(manifest, "format_1_digest"), "format_1_digest", {}),
            **structure_schema(card.method).read(manifest["structures"][0], "structures/0", unused),
        )
        check_model(model)
        if manifest["format"] > 1 and lookup(manifest, "checksum") != _checksum(manifest, members):
            raise ValueError("its numbers were changed after it was saved")
        return model


def write_model(model: TrainedModel, path: str | Path) -> None:
    """Write the current format. Members carry no date, so the same model gives the same bytes."""
    manifest, members = _encode(model)
    with whole_file(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in {MANIFEST: manifest, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def model_digest(model: TrainedModel) -> str:
    """What a batch folder knows a model by. It stays the same when a file of format 1 is saved anew."""
    return model.format_1_digest or hashlib.sha256(_encode(model)[0]).hexdigest()


def _encode(model: TrainedModel) -> tuple[bytes, Members]:
    members: Members = {}
    structure = STRUCTURE_CARD.write(model.card, "structures/0", members)
    structure |= structure_schema(model.card.method).write(model, "structures/0", members)
    manifest = {
        "format": FORMAT,
        "card": MODEL_CARD.write(model.card, "card", members),
        "structures": [structure],
        "appearance": APPEARANCE.write(model.appearance, "appearance", members),
        "format_1_digest": model.format_1_digest,
    }
    manifest["checksum"] = _checksum(manifest, members)
    return json.dumps(manifest, indent=1, allow_nan=False).encode(), members


def _checksum(manifest: dict[str, Any], members: Members) -> str:
    """Of what training learned. A number can be in range and still wrong, while a card's text may be edited."""
    learned = [manifest["appearance"], *(structure["prior"] for structure in manifest["structures"])]
    checksum = hashlib.sha256(json.dumps(learned, sort_keys=True).encode())
    for name in sorted(name for name in members if name.endswith(".npy")):
        checksum.update(members[name])
    return checksum.hexdigest()
