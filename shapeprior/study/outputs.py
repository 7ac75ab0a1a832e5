"""The files that one segmentation leaves."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from shapeprior.errors import InputError
from shapeprior.imaging.formats import SURFACE_OUTPUTS, extension, stem
from shapeprior.imaging.terminology import terminology
from shapeprior.imaging.writing import write_mask, write_surface

if TYPE_CHECKING:
    from shapeprior.models.card import Card
    from shapeprior.models.result import Result

PARTIAL = "The organ runs out of the scan, so the volume is partial."


@dataclass(frozen=True)
class Outputs:
    """The mask at `mask`, `<name>_left` and `<name>_right` where both sides were found, and a surface for each."""

    mask: Path
    surface_format: str | None = None

    def __post_init__(self) -> None:
        if self.surface_format is not None and f".{self.surface_format}" not in SURFACE_OUTPUTS:
            raise InputError(f"A surface is written as one of {', '.join(SURFACE_OUTPUTS)}, not {self.surface_format}.")

    def possible(self, both_sides: bool) -> list[Path]:
        """Every path that may be written, to be checked before the work starts."""
        return [path for side in ((None, "left", "right") if both_sides else (None,)) for path in self._paths(side)]

    def write(self, result: Result, card: Card) -> list[Path]:
        written = []
        for side, part in [(None, result), *((part.side, part) for part in result.sides)]:
            mask_path, *surface_paths = self._paths(side)
            write_mask(
                part.mask,
                mask_path,
                name=organ_name(card, part.side),
                colour=card.colour,
                terminology=terminology(card.name, card.sct_code, part.side),
            )
            for path in surface_paths:
                write_surface(part.surface, path)
            written += [mask_path, *surface_paths]
        return written

    def _paths(self, side: str | None) -> list[Path]:
        name = f"{stem(self.mask)}_{side}" if side else stem(self.mask)
        mask = self.mask.with_name(name + extension(self.mask)) if side else self.mask
        return [mask, self.mask.with_name(f"{name}.{self.surface_format}")] if self.surface_format else [mask]


def may_give_both_sides(card: Card, side: str | None) -> bool:
    return card.paired and side in (None, "both")


def organ_name(card: Card, side: str | None) -> str:
    """Such as "left hippocampus"."""
    if side == "both":
        return f"{card.name}, both sides"
    return f"{side} {card.name}" if side else card.name
