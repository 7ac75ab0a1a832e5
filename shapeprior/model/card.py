"""What a model says about itself. The standard library only, so that Slicer's own process can import it."""

from dataclasses import dataclass

METHOD_TITLES = {"balls": "Medial balls", "levelset": "Level set"}


@dataclass(frozen=True)
class Card:
    """A model's description. It never holds a case's name or path."""

    name: str  # of the organ
    method: str  # a key of METHOD_TITLES
    shapes: int
    scans: int
    paired: bool = False
    side: str | None = None  # the side that the model's own shapes show, where known
    colour: tuple[float, float, float] = (0.5, 0.68, 0.5)  # that of a new segment in Slicer
    sct_code: str = ""  # SNOMED CT concept of the organ
    data: str = ""
    credit: str = ""
    licence: str = ""
    suits: str = ""
    accuracy: str = ""
    failures: str = ""

    def organ_name(self, side: str | None) -> str:
        """Such as "left hippocampus"."""
        if side == "both":
            return f"{self.name}, both sides"
        return f"{side} {self.name}" if side else self.name

    def may_give_both_sides(self, side: str | None) -> bool:
        """Whether a scan that is segmented with this `side` option can give a left and a right mask."""
        return self.paired and side in (None, "both")

    def rows(self) -> list[tuple[str, str]]:
        """Headings and plain text, for panels and reports."""
        rows = [
            ("Organ", self.name + (" (paired)" if self.paired else "")),
            ("Method", f"{METHOD_TITLES[self.method]}, trained on {self.shapes} shapes and {self.scans} scans"),
            ("Data", self.data),
            ("Credit", self.credit),
            ("Licence", self.licence),
            ("Suits", self.suits),
            ("Accuracy", self.accuracy),
            ("Known failures", self.failures),
            ("Privacy", "The file holds no scan and no name, but its training shapes can be roughly rebuilt from it."),
        ]
        return [(heading, text) for heading, text in rows if text]
