"""How well a result agrees with the truth."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from shapeprior.imaging.labels import Label, read_mask
from shapeprior.imaging.masks import mask_on_grid, volume_ml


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
    truth = read_mask(truth, label)
    result = mask_on_grid(read_mask(result), truth)
    a, b = sitk.GetArrayFromImage(result) > 0, sitk.GetArrayFromImage(truth) > 0
    edge_a, edge_b = a & ~ndimage.binary_erosion(a), b & ~ndimage.binary_erosion(b)
    spacing = truth.GetSpacing()[::-1]
    d = np.r_[
        ndimage.distance_transform_edt(~edge_a, spacing)[edge_b],
        ndimage.distance_transform_edt(~edge_b, spacing)[edge_a],
    ]
    both = (a & b).sum()
    values = (
        2 * both / (a.sum() + b.sum()), 100 * (1 - both / (a | b).sum()), 100 * (a.sum() / b.sum() - 1),
        d.mean(), np.sqrt((d**2).mean()), np.percentile(d, 95), d.max(), volume_ml(result), volume_ml(truth),
    )  # fmt: skip
    return Score(*map(float, values))
