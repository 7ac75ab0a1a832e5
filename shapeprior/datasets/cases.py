"""Training cases: a label, and its image if it has one."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from shapeprior.datasets.folders import find_scans
from shapeprior.datasets.pairing import pair_by_name, pair_by_position
from shapeprior.errors import InputError
from shapeprior.formatting import list_some
from shapeprior.geometry.affines import swap_ras_lps
from shapeprior.geometry.grids import indices_of
from shapeprior.geometry.masks import border_points, clean_mask, crop_mask, volume_ml
from shapeprior.io.gaps import gaps_in, refuse_gaps
from shapeprior.io.labels import Label, LabelMap, is_mesh, label_parts, read_mask, voxelise
from shapeprior.io.reading import describe, read_image

MARGIN = 4  # empty voxels around a case's mask
_MOST_OUTSIDE = 0.1  # of a label's border, beyond its image
_NOTABLE_LOSS = 0.02  # of a label's volume, in cleaning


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


def find_images(paths: Any) -> list[tuple[str, Any]]:
    """The scans of a batch, each under a name that no other has. They are not read yet."""
    sources = _as_list(paths)
    files = find_scans([Path(source) for source in sources if _is_path(source)])
    return files + [(f"case {number}", source) for number, source in enumerate(sources, 1) if not _is_path(source)]


def find_cases(labels: Any, images: Any = None, label: Label = None) -> Cases:
    """Find, read and check every case. One InputError names all that cannot be used.

    Parameters
    ----------
    labels, images : a path, or a sequence of paths, images, surfaces or None
        Folders and lists of paths pair by name. Other lists pair by position. Cases read earlier pass through.
    label : int, str or a sequence of them, optional
        The organ's values or segment names. Where each structure has a file of its own, a word in the files' names.
    """
    if isinstance(labels, Cases):
        return labels
    labels, images = _as_list(labels), _as_list(images)
    if not labels:
        raise InputError("No labels were given.")
    if all(isinstance(case, Case) for case in labels):
        return Cases(tuple(labels))
    if all(map(_is_path, labels + images)):
        pairs, notes = pair_by_name([Path(path) for path in labels], [Path(path) for path in images], label)
    else:
        pairs, notes = pair_by_position(labels, images, label), []

    cases = []
    errors = {}
    remarks: dict[str, list[str]] = {}
    for pair in pairs:
        try:
            case, found = read_case(pair.name, pair.label, pair.image, pair.choice)
        except InputError as error:
            errors[pair.name] = error
            continue
        cases.append(case)
        for remark in found:
            remarks.setdefault(remark, []).append(case.name)
    if errors:
        first, *others = errors
        more = f"\nOther cases that cannot be used: {list_some(others)}." if others else ""
        raise InputError(*errors[first].args, more) from errors[first]
    for remark, names in remarks.items():
        notes.append(f"{remark}: {'every case' if len(names) == len(cases) else list_some(names)}.")
    return Cases(tuple(cases), tuple(notes))


def _is_path(source: Any) -> bool:
    return isinstance(source, str | Path)


def _as_list(sources: Any) -> list[Any]:
    is_one = _is_path(sources) or isinstance(sources, sitk.Image) or not isinstance(sources, Iterable)
    return [] if sources is None else [sources] if is_one else list(sources)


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
        if _share_outside(swap_ras_lps(border), image) == 0:
            remedy = "It would fit if its positions were RAS and not LPS: save it again with its space declared."
        raise InputError(
            f"{name} lies outside its image: {outside:.0%} of its surface is beyond {image_name}. {remedy}"
        )


def _faces_reached(border: np.ndarray, image: sitk.Image) -> int:
    indices = indices_of(border, image)
    return int((indices.min(axis=0) < 0.5).sum() + (indices.max(axis=0) > np.array(image.GetSize()) - 1.5).sum())
