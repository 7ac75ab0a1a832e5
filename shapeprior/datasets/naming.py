"""What file and folder names say: whose case a file is, and whether it is a label or an image."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_LABEL = "segmentations?|segs?|dseg|labelmaps?|labels?|masks?|gt|groundtruth|truth|manual|annotations?"
_IMAGE = "images?|imaging|imgs?|volumes?|vol|scans?"
_MODALITY = r"ct|cta|mri?|t1w?|t2w?|flair|pet|dicom"
_SEPARATORS = "-_. "
# A whole word, which may run into a case's number at either end of the name: label0001, 0001seg.
_WORD = r"(?:^|[-_. ]+|(?<=\d))(?:{})(?=$|[-_. ]|\d+$)"
LABEL_WORD = re.compile(_WORD.format(_LABEL), re.IGNORECASE)
LABEL_FOLDER = re.compile(rf"(?:{_LABEL})(?:tr|ts)?", re.IGNORECASE)
_ROLE_WORD = re.compile(_WORD.format(f"{_LABEL}|{_IMAGE}"), re.IGNORECASE)
IMAGE_WORD = re.compile(_WORD.format(f"{_IMAGE}|{_MODALITY}"), re.IGNORECASE)
_BIDS_ROLE = re.compile(r"_(?:desc|label|seg|atlas)-[^_]+")
_GENERIC_FOLDER = re.compile(rf"(?:{_LABEL}|{_IMAGE})(?:tr|ts)?|anat|mri|dicom|derivatives|nifti", re.IGNORECASE)


def core(stem: str) -> str:
    """The name without the words that give its role: case_01 for case_01_seg."""
    stem = unicodedata.normalize("NFC", stem)
    return _ROLE_WORD.sub("", _BIDS_ROLE.sub("", stem) if stem.startswith("sub-") else stem).strip(_SEPARATORS)


def person_folders(folders: Sequence[str]) -> list[str]:
    """The folders that tell cases apart, unlike "anat" or "labels"."""
    folders = [unicodedata.normalize("NFC", folder) for folder in folders]
    subject = next((index for index, folder in enumerate(folders) if folder.startswith("sub-")), 0)
    return [folder for folder in folders[subject:] if not _GENERIC_FOLDER.fullmatch(folder)]


def qualified(folders: Sequence[str], name: str) -> str:
    """The name with its folders in front, as in p01_ct. Folders that it already contains are left out."""
    return "_".join(filter(None, [*(folder for folder in folders if not contains(name, folder)), name]))


@lru_cache(maxsize=2**16)  # pairing compares every label with every image
def words(name: str) -> tuple[str, ...]:
    """The name as it is compared: the case of its letters and the kind of its separators do not count."""
    return tuple(word for word in re.split(f"[{_SEPARATORS}]+", unicodedata.normalize("NFC", name).casefold()) if word)


def contains(name: str, part: str) -> bool:
    return f" {' '.join(words(part))} " in f" {' '.join(words(name))} "


def extends(longer: str, shorter: str) -> bool:
    """Whether a name adds words to another, but no number: case_1_t1 extends case_1, and case_1_2 does not."""
    start, whole = words(shorter), words(longer)
    return 0 < len(start) < len(whole) and whole[: len(start)] == start and not whole[len(start)][0].isdigit()


def without_modality(name: str) -> str:
    return re.sub(rf"[{_SEPARATORS}]+(?:{_MODALITY})$", "", name, flags=re.IGNORECASE)


def without_channel(name: str) -> str:
    return name.removesuffix("_0000")  # nnU-Net's first
