"""How well a result agrees with the truth."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError
from shapeprior.geometry.grids import corners_of, indices_of, on_one_lattice, voxel_volume
from shapeprior.geometry.masks import border_indices, count_voxels, crop_mask, grid_around, mask_on_grid, volume_ml
from shapeprior.io.labels import Label, LabelMap, is_mesh, voxelise
from shapeprior.io.reading import describe


@dataclass(frozen=True)
class Score:
    """The measures of one result. `formatting.MEASURES` holds their titles, and docs/measures.md their definitions.

    Attributes
    ----------
    dice : float
    overlap_error_percent : float
        100 times one minus the Jaccard index.
    volume_difference_percent : float
        Of the true volume; positive where the result is too large.
    mean_distance_mm, rms_distance_mm, p95_distance_mm, max_distance_mm : float
        Of the distances between the two borders, pooled over both directions.
    volume_ml, truth_volume_ml : float
    """

    dice: float
    overlap_error_percent: float
    volume_difference_percent: float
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

    Parameters
    ----------
    result, truth : str, Path, SimpleITK.Image or vtkPolyData
        Label maps or meshes. Their formats, grids and crops may differ.
    label : int, str or list of them, optional
        The values or segment names that make up the organ, in both. A plain binary mask beside a label map is taken
        whole.

    Returns
    -------
    Score
        Distances are in mm and volumes in ml.

    Raises
    ------
    InputError
        If either cannot be read, is empty, or lacks the label.
    """
    found, true = _on_one_lattice(result, truth, label)
    found_size, true_size = count_voxels(found), count_voxels(true)
    shared = count_voxels(true & mask_on_grid(found, true))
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
    """Both masks on the truth's voxel lattice, each cropped to its organ so that the scan's size costs nothing."""
    result_name, truth_name = describe(result, "The result"), describe(truth, "The truth")
    with ThreadPoolExecutor(2) as pool:  # most of the time goes on unpacking the two files
        found_map, true_map = pool.map(_label_map, (result, truth), (result_name, truth_name))
    # A plain result is taken whole. So is a plain truth, unless that would leave the label nothing to pick in.
    label_picks_in_result = found_map is not None and not found_map.is_binary
    found = true = None
    if found_map is not None:
        found = found_map.cropped_mask(found_map.choose(label if label_picks_in_result else None))
    if true_map is not None:
        true = true_map.cropped_mask(true_map.choose(None if true_map.is_binary and label_picks_in_result else label))
    if true is None:
        true = voxelise(truth, truth_name, found)
    if found is None:
        return voxelise(result, result_name, true), true
    if not on_one_lattice(found, true):
        found = mask_on_grid(found, grid_around(corners_of(crop_mask(found, 1)), true, result_name))
    if not count_voxels(found):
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
