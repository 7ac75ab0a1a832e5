"""How a segment is named: by the user, and by Slicer's terminology entry. The standard library only."""

from collections.abc import Sequence

Label = int | str | Sequence[int | str] | None  # the organ: a value, a segment's name, or several

_SIDES = {"left": "SCT^7771000^Left", "right": "SCT^24028007^Right"}
_TISSUE = "SCT^85756007^Tissue"
_UNSET = "^^"


def terminology(name: str, sct_code: str = "", side: str | None = None) -> str:
    """The entry for a SNOMED CT concept. An organ with no code is plain tissue, as a new segment is in Slicer."""
    concept = [_TISSUE, _TISSUE, _UNSET]
    if sct_code:
        code, meaning = ("".join(c for c in text if c.isprintable() and c not in "^~|") for text in (sct_code, name))
        organ = f"SCT^{code}^{meaning[:1].upper()}{meaning[1:]}"
        concept = ["SCT^123037004^Anatomical Structure", organ, _SIDES.get(side or "", _UNSET)]
    context = "Segmentation category and type - " + (
        "DICOM master list" if sct_code else "3D Slicer General Anatomy list"
    )
    return "~".join([context, *concept, "Anatomic codes - DICOM master list", _UNSET, _UNSET])
