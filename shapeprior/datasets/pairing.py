"""Telling labels from images among the files found, and pairing them by name."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from shapeprior.datasets import naming
from shapeprior.datasets.folders import Entry, list_entries
from shapeprior.errors import InputError, Parameter
from shapeprior.formatting import list_some
from shapeprior.io.formats import extension
from shapeprior.io.labels import MOST_PARTS, Label, label_parts
from shapeprior.io.reading import read_image

_SAMPLE_STEP = 7  # every so many voxels are enough to count an image's values


@dataclass(frozen=True)
class Pair:
    """A case that is not read yet. `choice` picks the organ within its label."""

    name: str
    label: Any
    image: Any
    choice: Label


def pair_by_position(labels: list[Any], images: list[Any], choice: Label) -> list[Pair]:
    if images and len(images) != len(labels):
        raise InputError(
            f"There are {len(labels)} labels and {len(images)} images. These lists pair by position: "
            "give one image, or None, for each label."
        )
    names = [f"case {number}" for number in range(1, len(labels) + 1)]
    if all(isinstance(label, str | Path) for label in labels):
        by_file = [entry.name for entry in _with_case_names(list_entries(labels))]
        names = by_file if len(set(by_file)) == len(by_file) == len(labels) else names
    return [Pair(*parts, choice) for parts in zip(names, labels, images or [None] * len(labels), strict=True)]


def pair_by_name(label_paths: list[Path], image_paths: list[Path], choice: Label) -> tuple[list[Pair], list[str]]:
    """The cases in these files and folders, and notes on what has no partner."""
    if missing := [path for path in (*label_paths, *image_paths) if not os.path.exists(path)]:
        raise InputError(f"{missing[0]} does not exist.")
    labels, images = _labels_and_images(label_paths, image_paths)
    chosen_files = _files_of_structure(labels, choice)
    labels, images = _with_case_names(chosen_files or labels), _with_case_names(images)
    image_of = _match(labels, images)
    if images and not any(image_of.values()):
        if len(labels) == len(label_paths) == len(images) == len(image_paths):
            return pair_by_position(label_paths, image_paths, choice), ["Images pair with labels in the order given."]
        raise InputError(
            f"No label has the name of an image: {labels[0].path} is one of the labels, and {images[0].path} one of "
            "the images. Name each pair alike, as in case_01_seg.nii.gz and case_01.nii.gz."
        )

    notes = []
    if images and not image_paths:
        _check_is_scan(*next((label, image) for label, image in image_of.items() if image))
        notes.append("The images beside the labels are used.")
    if unused := [image.name for image in images if image not in image_of.values()]:
        notes.append(f"Images with no label are left out: {list_some(unused)}.")
    if images and (alone := [label.name for label in labels if not image_of[label]]):
        notes.append(f"Labels with no image teach shape alone: {list_some(alone)}.")
    names = [_case_name(label, image) for label, image in image_of.items()]
    names = names if len(set(names)) == len(names) else [label.name for label in labels]
    return [
        Pair(name, label.path, image and image.path, None if chosen_files else choice)
        for name, (label, image) in zip(names, image_of.items(), strict=True)
    ], notes


# The rules by which an image belongs to a label, each with an example.


def _same_name(label: Entry, image: Entry) -> bool:
    # case_01_seg and case_01
    return naming.words(label.name) == naming.words(image.name)


def _first_channel(label: Entry, image: Entry) -> bool:
    # case_01 and nnU-Net's case_01_0000
    return naming.words(label.name) == naming.words(naming.without_channel(image.name))


def _one_name_adds_words(label: Entry, image: Entry) -> bool:
    # case_01 and case_01_t1, or case_01_liver and case_01
    return naming.extends(image.name, label.name) or naming.extends(label.name, naming.without_channel(image.name))


def _same_persons_folder(label: Entry, image: Entry) -> bool:
    # p01/tracing and p01/export
    is_same_folder = bool(label.folders) and label.folders == image.folders
    return is_same_folder and (label.has_generic_name or (label.is_alone and image.is_alone))


def _organ_and_modality(label: Entry, image: Entry) -> bool:
    # case_01_liver and case_01_ct
    return naming.extends(label.name, naming.without_modality(image.name))


_RULES = (
    _same_name,
    _first_channel,
    _one_name_adds_words,
    _same_persons_folder,
    _organ_and_modality,
)  # strictest first


def _candidates(labels: list[Entry], images: list[Entry]) -> dict[Entry, list[Entry]]:
    """For each label, the images of the first rule that gives it any. Later rules do not see those images."""
    found: dict[Entry, list[Entry]] = {label: [] for label in labels}
    for rule in _RULES:
        taken = {image for candidates in found.values() for image in candidates}
        images = [image for image in images if image not in taken]
        for label in labels:
            found[label] = found[label] or [image for image in images if rule(label, image)]
    return found


def _match(labels: list[Entry], images: list[Entry]) -> dict[Entry, Entry | None]:
    """Each label's one image, if it has any. Among several, BIDS's T1w is taken."""
    image_of = {}
    labels_of_case = defaultdict(list)
    for label, candidates in _candidates(labels, images).items():
        best = [image for image in candidates if naming.words(image.stem)[-1:] == ("t1w",)] or candidates
        if len(best) > 1:
            raise InputError(
                f"{label.path} fits several images: {list_some([image.path for image in candidates])}. "
                "Keep one, or give the label that image's name."
            )
        image_of[label] = best[0] if best else None
        labels_of_case[image_of[label] or naming.words(label.name)].append(label.path)
    if rivals := next((paths for paths in labels_of_case.values() if len(paths) > 1), None):
        raise InputError(
            f"One case has {len(rivals)} labels: {list_some(rivals)}. "
            "Keep one, or choose the files by a word in their names with ",
            Parameter("label"),
            ".",
        )
    return image_of


def _with_case_names(entries: list[Entry]) -> list[Entry]:
    """Name each case after its file if that tells the cases apart, or else after its folders too."""
    names = [naming.core(entry.stem) for entry in entries]
    if len(names) > 1 and len(set(names)) == 1 and all(entry.folders for entry in entries):
        names = [""] * len(names)
    are_distinct = all(names) and len(set(map(naming.words, names))) == len(names)
    if not are_distinct or any(entry.has_generic_name for entry in entries):
        names = [naming.qualified(entry.folders, name) for entry, name in zip(entries, names, strict=True)]
    in_folder = Counter(entry.folders for entry in entries)
    return [
        replace(entry, name=name or entry.stem or entry.path.name, is_alone=in_folder[entry.folders] == 1)
        for entry, name in zip(entries, names, strict=True)
    ]


def _case_name(label: Entry, image: Entry | None) -> str:
    """The label's name or, where that only adds words to it, the image's."""
    shorter = naming.without_modality(naming.without_channel(image.name)) if image and image.name != label.name else ""
    return shorter if naming.extends(label.name, shorter) else label.name


def _labels_and_images(label_paths: list[Path], image_paths: list[Path]) -> tuple[list[Entry], list[Entry]]:
    """Sort out the files, where the two sets of folders may be the same or lie one within the other."""
    entries, given = list_entries(label_paths), list_entries(image_paths)
    in_labels, in_images = ({entry.path.resolve() for entry in side} for side in (entries, given))
    if in_labels > in_images:  # the images' folder lies within the labels'
        entries = [entry for entry in entries if entry.path.resolve() not in in_images]
    has_folder = any(path.is_dir() for path in label_paths)
    labels, beside = _split_roles(entries, holds_images=in_labels == in_images) if has_folder else (entries, [])
    if not labels and entries and in_labels == in_images:
        raise InputError(
            f"The labels in {list_some(label_paths)} cannot be told from the images. End their names in _seg or _label."
        )
    if not labels:
        raise InputError(f"{list_some(label_paths)} holds no label map or mesh.")
    if not image_paths:
        return labels, beside
    taken = {entry.path.resolve() for entry in labels}
    images = [entry for entry in given if entry.path.resolve() not in taken]
    if not images:
        raise InputError(f"{list_some(image_paths)} holds no image.")
    return labels, [entry for entry in images if not entry.is_label] or images


def _split_roles(entries: list[Entry], *, holds_images: bool) -> tuple[list[Entry], list[Entry]]:
    """The labels and the images among the files of one folder. `holds_images` says that both are there."""
    marked = [entry for entry in entries if entry.is_label]
    unmarked = [entry for entry in entries if not entry.is_label]
    if marked and (holds_images or any(_candidates(_with_case_names(marked), _with_case_names(unmarked)).values())):
        return marked, unmarked
    if not holds_images:
        return [entry for entry in entries if entry.is_label or not entry.path.is_dir()], []
    # No name says "label", so look for those that say "image": ct.nii beside liver.nii.
    images = [entry for entry in entries if entry.path.is_dir() or naming.IMAGE_WORD.search(entry.stem)]
    if not 0 < len(images) < len(entries):
        # Or else the label's name adds words to the image's: case_01_liver.nii beside case_01.nii.
        names = {entry: naming.without_channel(naming.qualified(entry.folders, entry.stem)) for entry in entries}
        images = [
            entry
            for entry in entries
            if naming.without_channel(entry.stem) != entry.stem
            or not any(naming.extends(names[entry], other) for other in names.values())
        ]
    return [entry for entry in entries if entry not in images], images


def _files_of_structure(labels: list[Entry], choice: Label) -> list[Entry]:
    """Where each structure has a file of its own, those that `choice` names. In a .seg.nrrd it names a segment."""
    parts = label_parts(choice)
    is_one_name = len(parts) == 1 and isinstance(parts[0], str) and not parts[0].isdecimal()
    if not is_one_name or all(extension(entry.path).startswith(".seg") for entry in labels):
        return []
    return [entry for entry in labels if naming.contains(entry.stem, str(parts[0]))]


def _check_is_scan(label: Entry, image: Entry) -> None:
    """Refuse an image that was found by its name alone and holds so few values that it is a second label."""
    scan = read_image(image.path, bridge_gaps=True)
    values = np.unique(sitk.GetArrayViewFromImage(scan).ravel()[::_SAMPLE_STEP])
    if len(values) <= MOST_PARTS + 1 and values[0] == 0:
        raise InputError(f"One case has 2 labels: {label.path}, {image.path}. Keep one of them in the folder.")
