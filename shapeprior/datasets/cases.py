"""Training cases: a label, and its image if it has one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from shapeprior.datasets import naming
from shapeprior.datasets.folders import Entry, find_scans, list_entries, named, pair, split_roles
from shapeprior.errors import InputError
from shapeprior.geometry.grids import indices_of
from shapeprior.geometry.masks import border_points, clean_mask, crop_mask, volume_ml
from shapeprior.io.formats import extension
from shapeprior.io.gaps import gaps_in, refuse_gaps
from shapeprior.io.labels import MOST_PARTS, Label, LabelMap, is_mesh, label_parts, read_mask, voxelise
from shapeprior.io.reading import describe, read_image

MARGIN = 4  # empty voxels around a case's mask
_MOST_OUTSIDE = 0.1  # of a label's border, beyond its image
_NOTABLE_LOSS = 0.02  # of a label's volume, in cleaning
_MOST_NAMED = 8


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    mask: sitk.Image  # cleaned, and cropped to the organ with a margin
    cut: bool  # the organ reaches the edge of its image, so it may go on beyond it
    label_source: Any
    image_source: Any = None
    label: Label = None

    @property
    def has_image(self) -> bool:
        return self.image_source is not None

    def read_image(self) -> sitk.Image:
        return read_image(self.image_source, bridge_gaps=True)  # the gaps were checked against the organ

    def read_truth(self) -> sitk.Image:
        """The label as it was drawn."""
        return read_mask(self.label_source, self.label)


@dataclass(frozen=True)
class Cases:
    cases: tuple[Case, ...]
    notes: tuple[str, ...] = ()  # for the user: what was left out, joined or cleaned


@dataclass(frozen=True)
class _Source:
    name: str
    label: Any
    image: Any
    choice: Label


def find_images(paths: Any) -> list[tuple[str, Any]]:
    """The scans of a batch, each under a name that no other has. They are not read yet."""
    sources = _as_list(paths)
    files = find_scans([Path(source) for source in sources if _is_path(source)])
    return files + [(f"case {number}", source) for number, source in enumerate(sources, 1) if not _is_path(source)]


def find_cases(labels: Any, images: Any = None, label: Label = None) -> Cases:
    """Read and check every case.

    Folders and lists of paths pair by name. Lists that hold images, surfaces or None pair by position.
    """
    if isinstance(labels, Cases):
        return labels
    labels, images = _as_list(labels), _as_list(images)
    if not labels:
        raise InputError("No labels were given.")
    if all(isinstance(case, Case) for case in labels):
        return Cases(tuple(labels))
    if all(map(_is_path, labels + images)):
        sources, notes = _pair_by_name([Path(path) for path in labels], [Path(path) for path in images], label)
    else:
        sources, notes = _pair_by_position(labels, images, label), []

    cases, errors = [], {}
    remarks: dict[str, list[str]] = {}
    for source in sources:
        try:
            case, found = read_case(source.name, source.label, source.image, source.choice)
        except InputError as error:
            errors[source.name] = error
            continue
        cases.append(case)
        for remark in found:
            remarks.setdefault(remark, []).append(case.name)
    if errors:
        first, *others = errors
        more = f"\nOther cases that cannot be used: {_some(others)}." if others else ""
        raise InputError(f"{errors[first]}{more}") from errors[first]
    for remark, names in remarks.items():
        notes.append(f"{remark}: {'every case' if len(names) == len(cases) else _some(names)}.")
    return Cases(tuple(cases), tuple(notes))


def _is_path(source: Any) -> bool:
    return isinstance(source, str | Path)


def _as_list(sources: Any) -> list[Any]:
    is_one = _is_path(sources) or isinstance(sources, sitk.Image) or not isinstance(sources, Iterable)
    return [] if sources is None else [sources] if is_one else list(sources)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _pair_by_position(labels: list[Any], images: list[Any], choice: Label) -> list[_Source]:
    if images and len(images) != len(labels):
        raise InputError(
            f"There are {len(labels)} labels and {len(images)} images. These lists pair by position: "
            "give one image, or None, for each label."
        )
    names = [f"case {number}" for number in range(1, len(labels) + 1)]
    if all(map(_is_path, labels)):
        by_file = [entry.name for entry in named(list_entries([Path(path) for path in labels]))]
        names = by_file if len(set(by_file)) == len(by_file) == len(labels) else names
    return [_Source(*parts, choice) for parts in zip(names, labels, images or [None] * len(labels), strict=True)]


def _pair_by_name(label_paths: list[Path], image_paths: list[Path], choice: Label) -> tuple[list[_Source], list[str]]:
    for path in (*label_paths, *image_paths):
        if not os.path.exists(path):
            raise InputError(f"{path} does not exist.")
    labels, images = _labels_and_images(label_paths, image_paths)
    notes = [] if image_paths or not images else ["The images beside the labels are used."]
    labels, chosen_by_name = _choose_files(labels, choice)
    labels, images = named(labels), named(images)
    pairs = pair(labels, images)
    if images and not any(pairs.values()):
        if len(labels) == len(label_paths) == len(images) == len(image_paths):
            return _pair_by_position(label_paths, image_paths, choice), ["Images pair with labels in the order given."]
        raise InputError(
            f"No label has the name of an image: {labels[0].path} is one of the labels, and {images[0].path} one of "
            "the images. Name each pair alike, as in case_01_seg.nii.gz and case_01.nii.gz."
        )
    if images and not image_paths:
        _check_is_scan(*next((entry, image) for entry, image in pairs.items() if image))
    used = set(pairs.values())
    if unused := [image.name for image in images if image not in used]:
        notes.append(f"Images with no label are left out: {_some(unused)}.")
    if images and (alone := [entry.name for entry, image in pairs.items() if image is None]):
        notes.append(f"Labels with no image teach shape alone: {_some(alone)}.")
    sources = [
        _Source(
            _case_name(entry, image), entry.path, image and image.path, None if entry.path in chosen_by_name else choice
        )
        for entry, image in pairs.items()
    ]
    if len({source.name for source in sources}) < len(sources):
        sources = [replace(source, name=entry.name) for source, entry in zip(sources, pairs, strict=True)]
    return sources, notes


def _labels_and_images(label_paths: list[Path], image_paths: list[Path]) -> tuple[list[Entry], list[Entry]]:
    entries, given = list_entries(label_paths), list_entries(image_paths)
    in_labels, in_images = ({entry.path.resolve() for entry in side} for side in (entries, given))
    if in_labels > in_images > set():  # the images' folder lies within the labels'
        entries = [entry for entry in entries if entry.path.resolve() not in in_images]
    labels, beside = entries, list[Entry]()
    if any(path.is_dir() for path in label_paths):
        labels, beside = split_roles(entries, holds_images=in_labels == in_images)
    where = _some([str(path) for path in label_paths])
    if not labels and entries and in_labels == in_images:
        raise InputError(f"The labels in {where} cannot be told from the images. End their names in _seg or _label.")
    if not labels:
        raise InputError(f"{where} holds no label map or mesh.")
    if not image_paths:
        return labels, beside
    taken = {entry.path.resolve() for entry in labels}
    images = [entry for entry in given if entry.path.resolve() not in taken]
    images = [entry for entry in images if not entry.is_label] or images
    if not images:
        raise InputError(f"{_some([str(path) for path in image_paths])} holds no image.")
    return labels, images


def _check_is_scan(label: Entry, image: Entry) -> None:
    """An image that was found by its name alone may be a second copy of the label."""
    scan = read_image(image.path, bridge_gaps=True)
    values = np.unique(sitk.GetArrayViewFromImage(scan).ravel()[::7])
    if len(values) <= MOST_PARTS + 1 and values[0] == 0:
        raise InputError(f"One case has 2 labels: {label.path}, {image.path}. Keep one of them in the folder.")


def _choose_files(labels: list[Entry], choice: Label) -> tuple[list[Entry], set[Path]]:
    """Where each structure has a file of its own, a name picks files. A Slicer segmentation names its segments."""
    parts = label_parts(choice)
    if len(parts) != 1 or not isinstance(parts[0], str) or parts[0].isdecimal():
        return labels, set()
    chosen = [entry for entry in labels if naming.contains(entry.stem, parts[0])]
    if not chosen or all(extension(entry.path).startswith(".seg") for entry in labels):
        return labels, set()
    return chosen, {entry.path for entry in chosen}


def _case_name(label: Entry, image: Entry | None) -> str:
    """The label's name or, where that only adds to it, the image's."""
    shorter = naming.without_modality(naming.without_channel(image.name)) if image else ""
    if naming.extends(naming.words(label.name), naming.words(shorter)) and label.name != (image and image.name):
        return shorter
    return label.name


def read_case(name: str, label_source: Any, image_source: Any, choice: Label) -> tuple[Case, list[str]]:
    """Read and check one case. Messages call it `name`. The strings are remarks on what was joined or dropped."""
    label_name = describe(label_source, f"The label of {name}")
    remarks = []
    grid = None
    if is_mesh(label_source):
        drawn = voxelise(label_source, label_name)
    else:
        labels = LabelMap.read(label_source, label_name)
        structures = labels.choose(choice)
        drawn, grid = labels.cropped_mask(structures), labels.grid
        if len(structures) > 1 and not label_parts(choice):
            remarks.append(f"Labels {' and '.join(map(str, structures))} touch, and are taken as one organ")
        if len(structures) < len(label_parts(choice)):
            remarks.append(f"Of the chosen labels, only {' and '.join(map(str, structures))} is there")
    mask = crop_mask(clean_mask(drawn), MARGIN)
    if volume_ml(mask) < (1 - _NOTABLE_LOSS) * volume_ml(drawn):
        remarks.append(f"Stray pieces of more than {_NOTABLE_LOSS:.0%} of the label are dropped")

    border = border_points(mask)
    if image_source is not None:
        image = read_image(image_source, bridge_gaps=True)
        image_name = describe(image_source, f"the image of {name}")
        _check_inside(border, image, label_name, image_name)
        refuse_gaps(gaps_in(image), image, mask, name=image_name)
        cut = _faces_reached(border, image) > 0
    else:
        # A label that was cropped to the organ reaches all six faces.
        cut = grid is not None and 0 < _faces_reached(border, grid) < 6
    return Case(name, mask, cut, label_source, image_source, choice), remarks


def _share_outside(points: np.ndarray, image: sitk.Image) -> float:
    indices = indices_of(points, image)
    return float(((indices < -1) | (indices > image.GetSize())).any(axis=1).mean())


def _check_inside(border: np.ndarray, image: sitk.Image, name: str, image_name: str) -> None:
    outside = _share_outside(border, image)
    if outside > _MOST_OUTSIDE:
        remedy = "Check that they belong together, and that the label kept its origin and orientation."
        if _share_outside(border * (-1, -1, 1), image) == 0:
            remedy = "It would fit if its positions were RAS and not LPS: save it again with its space declared."
        raise InputError(
            f"{name} lies outside its image: {outside:.0%} of its surface is beyond {image_name}. {remedy}"
        )


def _faces_reached(border: np.ndarray, image: sitk.Image) -> int:
    indices = indices_of(border, image)
    return int((indices.min(axis=0) < 0.5).sum() + (indices.max(axis=0) > np.array(image.GetSize()) - 1.5).sum())
