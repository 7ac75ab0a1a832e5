"""The columns of results.csv. To add one, give `Row` a field with a default, and fill it in the functions below."""

from dataclasses import dataclass, replace

from shapeprior.formatting import PARTIAL
from shapeprior.inference.result import Result


@dataclass(frozen=True)
class Row:
    """One line of results.csv. The fields are its columns, in order. None is an empty cell.

    Attributes
    ----------
    case : str
    status : {"done", "corrected", "not found", "failed"}
        "corrected" where the user has changed the mask since it was written.
    volume_ml : float or None
    quality : float or None
        The estimated Dice. A corrected mask has none.
    seconds : float or None
        The time taken to read and segment the scan.
    message : str
    side : {"left", "right", "both", None}
    left_ml, right_ml : float or None
        Where both sides were found.
    partial : bool or None
        Whether the organ runs out of the scan.
    """

    case: str
    status: str
    volume_ml: float | None = None
    quality: float | None = None
    seconds: float | None = None
    message: str = ""
    side: str | None = None
    left_ml: float | None = None
    right_ml: float | None = None
    partial: bool | None = None

    @property
    def has_mask(self) -> bool:
        return self.status in ("done", "corrected")

    def for_saving(self) -> "Row":
        """With only the message's first line. Further lines may quote a header, as a list of DICOM series does."""
        return replace(self, message=self.message.partition("\n")[0])


def done_row(case: str, result: Result, seconds: float) -> Row:
    side_ml = {part.side: float(part.volume_ml) for part in result.sides}
    return Row(
        case=case,
        status="done",
        volume_ml=float(result.volume_ml),
        quality=round(float(result.diagnostics.quality), 4),
        seconds=round(seconds, 2),
        message=PARTIAL if result.diagnostics.partial else "",
        side=result.side,
        left_ml=side_ml.get("left"),
        right_ml=side_ml.get("right"),
        partial=bool(result.diagnostics.partial),
    )


def corrected_row(done: Row, whole_ml: float, side_ml: dict[str, float], changed_files: list[str]) -> Row:
    return replace(
        done,
        status="corrected",
        volume_ml=whole_ml,
        quality=None,
        message=f"Kept your changes to {', '.join(changed_files)}.",
        left_ml=side_ml.get("left"),
        right_ml=side_ml.get("right"),
    )
