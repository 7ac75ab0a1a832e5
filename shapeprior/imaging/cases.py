"""Training cases: a label, and its image if it has one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from shapeprior.imaging.formats import extension, stem
from shapeprior.imaging.labels import Label, read_mask
from shapeprior.imaging.masks import clean_mask, crop_mask, touches_edge
from shapeprior.imaging.reading import read_image


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    mask: sitk.Image
    cut: bool
    label_source: Any
    image_source: Any
    label: Label = None

    @property
    def has_image(self) -> bool:
        return self.image_source is not None

    def read_image(self) -> sitk.Image:
        return read_image(self.image_source)

    def read_truth(self) -> sitk.Image:
        return read_mask(self.label_source, self.label)


@dataclass(frozen=True)
class Cases:
    cases: tuple[Case, ...]
    notes: tuple[str, ...] = ()


def find_images(paths: Any) -> list[tuple[str, Any]]:
    found: list[tuple[str, Any]] = []
    for number, path in enumerate([paths] if isinstance(paths, str | Path) else paths, 1):
        if not isinstance(path, str | Path):
            found.append((f"case {number}", path))
        else:
            files = sorted(Path(path).iterdir()) if Path(path).is_dir() else [Path(path)]
            found += [(stem(file), file) for file in files if extension(file)]
    return found


def find_cases(labels: Any, images: Any = None, label: Label = None) -> Cases:
    if isinstance(labels, list | tuple) and labels and isinstance(labels[0], Case):
        return Cases(tuple(labels))
    scans = dict(find_images(images or ()))
    cases = []
    for name, source in find_images(labels):
        mask = clean_mask(read_mask(source, label))
        cases.append(Case(name, crop_mask(mask, 4), touches_edge(mask), source, scans.get(name), label))
    return Cases(tuple(cases))
