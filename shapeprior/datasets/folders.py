"""Finding the scans and labels below a folder, and pairing them by name."""

from __future__ import annotations

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shapeprior.datasets import naming
from shapeprior.errors import InputError
from shapeprior.io.formats import IMAGE_EXTENSIONS, MESH_EXTENSIONS, TIFF_EXTENSIONS, extension, is_dicom, stem, visible
from shapeprior.io.integrity import reading
from shapeprior.io.tiff import is_single_slice

_log = logging.getLogger(__name__)
_FREESURFER_LABELS = ("aseg.mgz", "aparc+aseg.mgz", "aparc.a2009s+aseg.mgz", "aparc.DKTatlas+aseg.deep.mgz")
_FREESURFER_IMAGES = ("norm.mgz", "nu.mgz", "T1.mgz", "orig.mgz", "brain.mgz")
_CASE_EXTENSIONS = (*IMAGE_EXTENSIONS, *MESH_EXTENSIONS)
_NOT_ANATOMY = ("func", "dwi", "fmap", "perf")  # in a BIDS subject


@dataclass(frozen=True, eq=False)
class Entry:
    """A file, or a folder of slices."""

    path: Path
    stem: str  # empty where the file's name says nothing about the case
    is_label: bool  # by its name or format; an unmarked file may be either
    folders: tuple[str, ...] = ()  # those that tell it from other cases
    name: str = ""  # of its case


def list_entries(paths: Sequence[Path]) -> list[Entry]:
    """The given files, and those below the given folders."""
    found: dict[Path, Entry] = {}
    for path in paths:
        with reading(path, "a folder"):
            for entry in _walk(path, frozenset()) if path.is_dir() else [_entry(path)]:
                found.setdefault(Path(os.path.abspath(entry.path)), entry)
    parents = [path.parent.parts for path in found]
    shared = len(os.path.commonprefix(parents)) if parents else 0  # type: ignore[type-var]
    if len(paths) == 1 and paths[0].is_dir():  # keep the folder of an only person
        shared = min(shared, len(Path(os.path.abspath(paths[0])).parts))
    return [
        replace(entry, folders=tuple(naming.person_folders(path.parent.parts[shared:])))
        for path, entry in found.items()
    ]


def find_scans(paths: Sequence[Path]) -> list[tuple[str, Path]]:
    """Each scan under a name of its own. A folder gives its scans, without the labels among them."""
    found: list[Path] = []
    stems: dict[Path, str] = {}
    for path in paths:
        entries = [_entry(path)] if not path.is_dir() else _scans_in(path)
        for entry in entries:
            absolute = Path(os.path.abspath(entry.path))
            if absolute not in stems:
                found.append(entry.path)
                stems[absolute] = entry.stem
    return list(zip(_distinct_names(stems), found, strict=True))


def split_roles(entries: list[Entry], *, holds_images: bool) -> tuple[list[Entry], list[Entry]]:
    """The labels and the images among the files of one folder. `holds_images` says that both are there."""
    marked = [entry for entry in entries if entry.is_label]
    unmarked = [entry for entry in entries if not entry.is_label]
    if marked and (holds_images or any(_candidates(named(marked), named(unmarked)).values())):
        return marked, unmarked
    if not holds_images:
        return [entry for entry in entries if entry.is_label or not entry.path.is_dir()], []
    # With no word for "label": ct.nii beside liver.nii, or case_01_liver.nii beside case_01.nii.
    images = [entry for entry in entries if entry.path.is_dir() or naming.names_an_image(entry.stem)]
    if not 0 < len(images) < len(entries):
        keys = {
            entry: naming.words(naming.without_channel(naming.qualified(entry.folders, entry.stem)))
            for entry in entries
        }
        images = [
            entry
            for entry in entries
            if naming.without_channel(entry.stem) != entry.stem
            or not any(naming.extends(keys[entry], key) for key in keys.values())
        ]
    return [entry for entry in entries if entry not in images], images


def named(entries: list[Entry]) -> list[Entry]:
    """With their cases' names: those of the files if they tell the cases apart, or else with their folders'."""
    cores = [naming.core(entry.stem) for entry in entries]
    if len(cores) > 1 and len(set(cores)) == 1 and all(entry.folders for entry in entries):
        cores = [""] * len(cores)
    if not all(cores) or len(set(map(naming.words, cores))) < len(cores) or any(map(_is_generic, entries)):
        cores = [naming.qualified(entry.folders, core) for entry, core in zip(entries, cores, strict=True)]
    return [
        replace(entry, name=core or entry.stem or entry.path.name) for entry, core in zip(entries, cores, strict=True)
    ]


def pair(labels: list[Entry], images: list[Entry]) -> dict[Entry, Entry | None]:
    """Each label's image. Both lists are `named`."""
    pairs: dict[Entry, Entry | None] = {}
    for label, candidates in _candidates(labels, images).items():
        preferred = [image for image in candidates if naming.words(image.stem)[-1:] == ("t1w",)]
        if len(preferred or candidates) > 1:
            raise InputError(
                f"{label.path} fits several images: {', '.join(str(image.path) for image in candidates)}. "
                "Keep one, or give the label that image's name."
            )
        pairs[label] = next(iter(preferred or candidates), None)
    claims = defaultdict(list)
    for label, image in pairs.items():
        claims[image or naming.words(label.name)].append(label)
    for rivals in claims.values():
        if len(rivals) > 1:
            raise InputError(
                f"One case has {len(rivals)} labels: {', '.join(str(label.path) for label in rivals)}. "
                "Keep one, or choose the files by a word in their names with --label."
            )
    return pairs


def _candidates(labels: list[Entry], images: list[Entry]) -> dict[Entry, list[Entry]]:
    """For each label, the images that the strictest rule that fits gives it. No looser rule takes those again."""
    key = {entry: naming.words(entry.name) for entry in (*labels, *images)}
    plain = {image: naming.words(naming.without_channel(image.name)) for image in images}
    rules = (
        lambda label, image: key[label] == key[image],
        lambda label, image: key[label] == plain[image],
        lambda label, image: naming.extends(key[image], key[label]) or naming.extends(key[label], plain[image]),
        lambda label, image: bool(label.folders) and label.folders == image.folders and _alone(label, labels, images),
        lambda label, image: naming.extends(key[label], naming.words(naming.without_modality(image.name))),
    )
    found: dict[Entry, list[Entry]] = {label: [] for label in labels}
    free = images
    for rule in rules:
        for label in labels:
            found[label] = found[label] or [image for image in free if rule(label, image)]
        taken = {image for candidates in found.values() for image in candidates}
        free = [image for image in free if image not in taken]
    return found


def _alone(label: Entry, labels: list[Entry], images: list[Entry]) -> bool:
    """Whether the label's folder is one person's, and not a group's."""
    return _is_generic(label) or all(
        sum(entry.folders == label.folders for entry in side) == 1 for side in (labels, images)
    )


def _is_generic(entry: Entry) -> bool:
    """Whether it lies in a folder of its own and has a name that says only what it is."""
    return bool(entry.folders) and all(map(naming.names_an_image, naming.words(naming.core(entry.stem))))


def _entry(path: Path) -> Entry:
    name = Path(os.path.abspath(path)).name if path.is_dir() else stem(path)
    is_label = not path.is_dir() and (
        extension(path).startswith((".seg", *MESH_EXTENSIONS)) or naming.names_a_label(name)
    )
    return Entry(path, name, is_label)


def _walk(folder: Path, above: frozenset[Path]) -> list[Entry]:
    if folder.resolve() in above:  # a link that leads back up
        return []
    children = visible(folder)
    files = [child for child in children if extension(child) in _CASE_EXTENSIONS and not child.is_dir()]
    if folder.name == "mri" and {file.name for file in files} & {*_FREESURFER_LABELS, *_FREESURFER_IMAGES}:
        return _first_of(_FREESURFER_LABELS, folder, True) + _first_of(_FREESURFER_IMAGES, folder, False)
    slices = [file for file in files if extension(file) in TIFF_EXTENSIONS]
    if len(slices) > 1 and is_single_slice(slices[0]):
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
            if naming.is_label_folder(child.name):
                below = [replace(entry, is_label=not entry.path.is_dir()) for entry in below]
            entries += [_entry(child)] if _is_one_examination(below) else below
    return entries


def _first_of(names: Sequence[str], folder: Path, is_label: bool) -> list[Entry]:
    return [Entry(folder / name, "", is_label) for name in names if (folder / name).exists()][:1]


def _is_passed_over(folder: Path) -> bool:
    in_bids_subject = folder.parent.name.startswith(("sub-", "ses-"))
    return folder.name.startswith("fsaverage") or (in_bids_subject and folder.name in _NOT_ANATOMY)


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
        _log.warning("%s: passed over %d files named as labels, such as %s.", folder, len(skipped), skipped[0])
    return scans


def _distinct_names(stems: dict[Path, str]) -> list[str]:
    """Each file's own name, with as many of its folders as it takes to differ, even where case does not count."""
    folders = {path: naming.person_folders(path.parent.parts[1:]) for path in stems}
    names = dict(stems)
    for depth in range(1, max(map(len, folders.values()), default=0) + 1):
        rivals = defaultdict(list)
        for path, name in names.items():
            rivals[name.casefold()].append(path)
        for name, paths in rivals.items():
            if not name or len({tuple(folders[path]) for path in paths}) > 1:
                names |= {path: naming.qualified(folders[path][-depth:], stems[path]) for path in paths}
    seen: Counter[str] = Counter()
    taken = {name.casefold() for name in names.values()}
    for path, name in names.items():
        seen[name.casefold()] += 1
        while seen[name.casefold()] > 1 and names[path].casefold() in taken:
            names[path] = f"{name}_{seen[name.casefold()]}"
            seen[name.casefold()] += names[path].casefold() in taken
        taken.add(names[path].casefold())
    return list(names.values())
