"""What a model says about itself. Importable inside Slicer: the standard library only."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    """A model's description. It never holds a case's name or path."""

    name: str
    method: str  # "balls" or "levelset"
    shapes: int
    scans: int
    paired: bool = False
    side: str | None = None  # the side that the model's own shapes show, where known
    colour: tuple[float, float, float] = (0.5, 0.68, 0.5)
    sct_code: str = ""  # SNOMED CT concept of the organ
    data: str = ""
    credit: str = ""
    licence: str = ""
    suits: str = ""
    accuracy: str = ""
    failures: str = ""

    def rows(self) -> list[tuple[str, str]]:
        """Headings and plain text, for panels and reports."""
        method = {"balls": "Medial balls", "levelset": "Level set"}[self.method]
        rows = [
            ("Organ", self.name + (" (paired)" if self.paired else "")),
            ("Method", f"{method}, trained on {self.shapes} shapes and {self.scans} scans"),
            ("Data", self.data),
            ("Credit", self.credit),
            ("Licence", self.licence),
            ("Suits", self.suits),
            ("Accuracy", self.accuracy),
            ("Known failures", self.failures),
            ("Privacy", "The file holds no scan and no name, but its training shapes can be roughly rebuilt from it."),
        ]
        return [(heading, text) for heading, text in rows if text]
