"""Finds model files and reads their cards. The standard library only, so that Slicer's own process can import it."""

from pathlib import Path
from typing import Any

from shapeprior.errors import InputError
from shapeprior.model.archive import open_archive
from shapeprior.model.card import METHOD_TITLES, Card
from shapeprior.model.kinds import FLAG, TEXT, Items, Nullable, Record, lookup, number, one_of, require, whole_number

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
