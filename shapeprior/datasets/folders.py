"""Finding the scans and labels below a folder."""

import itertools
import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shapeprior.datasets import naming
from shapeprior.errors import InputError
from shapeprior.io.damage import reading
from shapeprior.io.formats import IMAGE_EXTENSIONS, MESH_EXTENSIONS, TIFF_EXTENSIONS, extension, is_dicom, stem, visible

_FREESURFER_LABELS = ("aseg.mgz", "aparc+aseg.mgz", "aparc.a2009s+aseg.mgz", "aparc.DKTatlas+aseg.deep.mgz")
_FREESURFER_IMAGES = ("norm.mgz", "nu.mgz", "T1.mgz", "orig.mgz", "brain.mgz")
_NOT_ANATOMY = ("func", "dwi", "fmap", "perf")  # in a BIDS subject


@dataclass(frozen=True, eq=False)
class Entry:
    """A file, or a folder of slices."""

    path: Path
    stem: str  # empty where the file's name says nothing about the case
    is_label: bool  # by its name or format; an unmarked file may be either
    folders: tuple[str, ...] = ()  # those that tell it from other cases
    name: str = ""  # of its case, set in pairing
    is_alone: bool = False  # the only label, or the only image, in its folder; set in pairing

    @property
    def has_generic_name(self) -> bool:
        """Whether it lies in a subfolder under a name that says only what it is, such as p01/ct or p01/mask."""
        return bool(self.folders) and all(map(naming.IMAGE_WORD.search, naming.words(naming.core(self.stem))))


def list_entries(paths: Sequence[str | Path]) -> list[Entry]:
    found: dict[Path, Entry] = {}
    for path in map(Path, paths):
        with reading(path):
            for entry in _walk(path, frozenset()) if path.is_dir() else [_entry(path)]:
                found.setdefault(Path(os.path.abspath(entry.path)), entry)
    parents = [path.parent.parts for path in found]
    shared = len(os.path.commonprefix(parents)) if parents else 0  # type: ignore[type-var]
    if len(paths) == 1 and os.path.isdir(paths[0]):  # keep the folder of an only person
        shared = min(shared, len(Path(os.path.abspath(paths[0])).parts))
    return [
        replace(entry, folders=tuple(naming.person_folders(path.parent.parts[shared:])))
        for path, entry in found.items()
    ]


def find_scans(paths: Sequence[Path]) -> list[tuple[str, Path]]:
    """Each scan under a name of its own. A folder gives its scans, without the labels among them."""
    entries = [entry for path in paths for entry in (_scans_in(path) if path.is_dir() else [_entry(path)])]
    found = {Path(os.path.abspath(entry.path)): entry for entry in entries}  # a scan that is given twice counts once
    names = _distinct_names({path: entry.stem for path, entry in found.items()})
    return [(names[path], entry.path) for path, entry in found.items()]


def _entry(path: Path) -> Entry:
    if path.is_dir():
        return Entry(path, Path(os.path.abspath(path)).name, is_label=False)
    is_label = extension(path).startswith((".seg", *MESH_EXTENSIONS)) or bool(naming.LABEL_WORD.search(stem(path)))
    return Entry(path, stem(path), is_label)


def _walk(folder: Path, above: frozenset[Path]) -> list[Entry]:
    """The entries below a folder. A folder of slices is one entry, and so are the series of one examination."""
    if folder.resolve() in above:  # a link that leads back up
        return []
    children = visible(folder)
    files = [
        child for child in children if extension(child) in IMAGE_EXTENSIONS + MESH_EXTENSIONS and not child.is_dir()
    ]
    if folder.name == "mri" and {file.name for file in files} & {*_FREESURFER_LABELS, *_FREESURFER_IMAGES}:
        return _first_of(_FREESURFER_LABELS, folder, True) + _first_of(_FREESURFER_IMAGES, folder, False)
    if _are_tiff_slices([file for file in files if extension(file) in TIFF_EXTENSIONS]):
        return [_entry(path) for path in (folder, *files) if extension(path) not in TIFF_EXTENSIONS]
    slices = [child for child in children if child.name != "DICOMDIR" and is_dicom(child)]
    if _are_whole_scans(slices):
        files += slices
    elif len(slices) > len(files) + sum(child.is_dir() for child in children):  # and not a stray among the cases
        return [_entry(path) for path in (folder, *files)]
    entries = list(map(_entry, files))
    for child in children:
        if child.is_dir() and not _is_passed_over(child):
            below = _walk(child, above | {folder.resolve()})
            if naming.LABEL_FOLDER.fullmatch(child.name):
                below = [replace(entry, is_label=not entry.path.is_dir()) for entry in below]
            entries += [_entry(child)] if _is_one_examination(below) else below
    return entries


def _first_of(names: Sequence[str], folder: Path, is_label: bool) -> list[Entry]:
    return [Entry(folder / name, "", is_label) for name in names if (folder / name).exists()][:1]


def _is_passed_over(folder: Path) -> bool:
    in_bids_subject = folder.parent.name.startswith(("sub-", "ses-"))
    return folder.name.startswith("fsaverage") or (in_bids_subject and folder.name in _NOT_ANATOMY)


def _are_tiff_slices(tiff_files: list[Path]) -> bool:
    if len(tiff_files) < 2:
        return False
    from shapeprior.io.tiff import is_single_slice  # tifffile is slow to import

    return is_single_slice(tiff_files[0])


def _are_whole_scans(dicom_files: list[Path]) -> bool:
    """Whether they are multi-frame files of different examinations."""
    if len(dicom_files) < 2:
        return False
    from shapeprior.io.dicom_series import is_multi_frame, study_of  # pydicom is slow to import

    return all(map(is_multi_frame, dicom_files)) and len(set(map(study_of, dicom_files))) > 1


def _is_one_examination(entries: list[Entry]) -> bool:
    """Whether these are the DICOM series of one study, and not the scans of several people."""
    if not entries or not all(entry.path.is_dir() for entry in entries):
        return False
    from shapeprior.io.dicom_series import study_of  # pydicom is slow to import

    studies = {study_of(entry.path) for entry in entries}
    return len(studies) == 1 and None not in studies


def _scans_in(folder: Path) -> list[Entry]:
    entries = list_entries([folder])
    slice_folders = {entry.path for entry in entries if entry.path.is_dir()}
    entries = [
        entry
        for entry in entries
        if extension(entry.path) not in MESH_EXTENSIONS
        and entry.path.parent not in slice_folders
        and "derivatives" not in entry.path.relative_to(folder).parts
    ]
    scans = [entry for entry in entries if not entry.is_label] or entries
    if not scans:
        raise InputError(f"{folder} holds no scan.")
    if _is_one_examination(scans):
        return [_entry(folder)]
    if skipped := [entry.path.name for entry in entries if entry not in scans]:
        logging.getLogger(__name__).warning(
            "%s: passed over %d files named as labels, such as %s.", folder, len(skipped), skipped[0]
        )
    return scans


def _distinct_names(stems: dict[Path, str]) -> dict[Path, str]:
    """A name for each file that differs from the others in more than letter case. Folders go in front, or a number."""
    folders = {path: naming.person_folders(path.parent.parts[1:]) for path in stems}
    names = dict(stems)
    for depth in range(1, max(map(len, folders.values()), default=0) + 1):
        rivals = defaultdict(list)
        for path, name in names.items():
            rivals[name.casefold()].append(path)
        for name, paths in rivals.items():
            if not name or len({tuple(folders[path]) for path in paths}) > 1:
                names |= {path: naming.qualified(folders[path][-depth:], stems[path]) for path in paths}
    used: set[str] = set()
    for path, name in names.items():
        if name.casefold() in used:
            taken = {other.casefold() for other in names.values()}
            names[path] = next(f"{name}_{n}" for n in itertools.count(2) if f"{name}_{n}".casefold() not in taken)
        used.add(name.casefold())
    return names
