"""The names of the files that one segmentation leaves."""

from dataclasses import dataclass
from pathlib import Path

from shapeprior.errors import InputError, Parameter
from shapeprior.io.formats import SURFACE_OUTPUTS, extension, stem


@dataclass(frozen=True)
class Outputs:
    """The mask at `mask`, `<name>_left` and `<name>_right` where both sides were found, and a surface for each."""

    mask: Path
    surface_format: str | None = None

    def __post_init__(self) -> None:
        if self.surface_format is not None and f".{self.surface_format}" not in SURFACE_OUTPUTS:
            known = ", ".join(suffix[1:] for suffix in SURFACE_OUTPUTS)
            raise InputError(Parameter("surface"), f" must be one of {known}, not {self.surface_format}.")

    def paths(self, both_sides: bool) -> list[Path]:
        return [path for side in ((None, "left", "right") if both_sides else (None,)) for path in self.paths_of(side)]

    def paths_of(self, side: str | None) -> list[Path]:
        """The mask of one side or, for None, of the whole result, and then its surface if one is wanted."""
        name = f"{stem(self.mask)}_{side}" if side else stem(self.mask)
        mask = self.mask.with_name(name + extension(self.mask)) if side else self.mask
        return [mask, self.mask.with_name(f"{name}.{self.surface_format}")] if self.surface_format else [mask]
