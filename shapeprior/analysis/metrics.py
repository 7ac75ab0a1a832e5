"""How well a result agrees with the truth."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.geometry.grids import corners_of, indices_of, on_one_lattice, voxel_volume
from shapeprior.geometry.masks import border_indices, crop_mask, grid_around, mask_on_grid, volume_ml
from shapeprior.io.labels import Label, LabelMap, is_mesh, voxelise
from shapeprior.io.reading import describe


@dataclass(frozen=True)
class Score:
    dice: float
    overlap_error_percent: float
    volume_difference_percent: float  # positive where the result is too large
    mean_distance_mm: float
    rms_distance_mm: float
    p95_distance_mm: float
    max_distance_mm: float
    volume_ml: float
    truth_volume_ml: float

    def as_dict(self) -> dict[str, float]:
        return asdict(self)

    def __getitem__(self, name: str) -> float:
        return self.as_dict()[name]


def score(result: Any, truth: Any, label: Label = None) -> Score:
    """Compare two label maps or meshes in the patient's space, on the truth's voxels.

    `label` picks the organ in both, except in one that is a plain binary mask.
    """
    found, true = _on_one_lattice(result, truth, label)
    found_size, true_size, shared = (
        np.count_nonzero(sitk.GetArrayViewFromImage(mask)) for mask in (found, true, true & mask_on_grid(found, true))
    )
    distances = _surface_distances(found, true)
    return Score(
        dice=float(2 * shared / (found_size + true_size)),
        overlap_error_percent=float(100 * (1 - shared / (found_size + true_size - shared))),
        volume_difference_percent=float(100 * (found_size / true_size - 1)),
        mean_distance_mm=float(distances.mean()),
        rms_distance_mm=float(np.sqrt(np.mean(distances**2))),
        p95_distance_mm=float(np.percentile(distances, 95)),
        max_distance_mm=float(distances.max()),
        volume_ml=float(found_size * voxel_volume(true) / 1000),
        truth_volume_ml=volume_ml(true),
    )


def _on_one_lattice(result: Any, truth: Any, label: Label) -> tuple[sitk.Image, sitk.Image]:
    """Each organ in its own box, so that neither the scan's size nor the distance between them costs anything."""
    result_name, truth_name = describe(result, "The result"), describe(truth, "The truth")
    with ThreadPoolExecutor(2) as pool:  # most of the time goes on unpacking the two files
        maps = list(pool.map(_label_map, (result, truth), (result_name, truth_name)))
    all_binary = all(labels is None or labels.is_binary for labels in maps)
    found, true = (
        labels and labels.cropped_mask(labels.choose(None if labels.is_binary and exempt else label))
        for labels, exempt in zip(maps, (True, not all_binary), strict=True)
    )
    if true is None:
        true = voxelise(truth, truth_name, found)
    if found is None:
        return voxelise(result, result_name, true), true
    if not on_one_lattice(found, true):
        found = mask_on_grid(found, grid_around(corners_of(crop_mask(found, 1)), true, result_name))
    if not volume_ml(found):
        raise InputError(f"{result_name} is smaller than one voxel of {truth_name}. Are they in the same units?")
    return found, true


def _label_map(source: Any, name: str) -> LabelMap | None:
    return None if is_mesh(source) else LabelMap.read(source, name)


def _surface_distances(found: sitk.Image, true: sitk.Image) -> np.ndarray:
    """From each border voxel of either mask to the nearest of the other, in millimetres."""
    from scipy.spatial import KDTree  # slow to import

    offset = indices_of(np.array(found.GetOrigin()), true).round()
    axes = np.reshape(true.GetDirection(), (3, 3)) * true.GetSpacing()
    borders = [(border_indices(found) + offset) @ axes.T, border_indices(true) @ axes.T]

    def distances_to(border: np.ndarray, other: np.ndarray) -> np.ndarray:
        # These settings suit points on a surface: they are several times quicker where the two lie far apart.
        return KDTree(border, leafsize=64, balanced_tree=False, compact_nodes=False).query(other)[0]

    with ThreadPoolExecutor(2) as pool:
        return np.concatenate(list(pool.map(distances_to, borders, borders[::-1])))
