"""A trained level-set shape space, and its use on masks and scans."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from shapeprior.appearance import regions
from shapeprior.appearance.diffusion import diffuse
from shapeprior.appearance.evidence import Evidence, Outline
from shapeprior.appearance.intensities import Scan
from shapeprior.errors import InputError
from shapeprior.imaging.distances import equivalent_radius, filled, occupancy
from shapeprior.imaging.geometry import apply
from shapeprior.imaging.grids import Volume
from shapeprior.levelset.edges import edge_force
from shapeprior.levelset.evolution import Problem, Weights, evolve
from shapeprior.levelset.first_guess import first_guess
from shapeprior.levelset.leaks import without_leaks
from shapeprior.levelset.moments import SCALINGS
from shapeprior.levelset.shape_fit import PosedShape
from shapeprior.levelset.space import MapSpace, clipped_distances
from shapeprior.progress import Reporter

# Learned log-odds mean the same for every organ, so these need no tuning.
LEARNED = Weights(region=1.0, edge=0.0, shape=1.0, smoothing=0.5)
# Coarse, then fine. Learned evidence starts the contour where it belongs; the paper's first guess does not.
LEARNED_ROUNDS, PAPER_ROUNDS = (1, 1), (6, 1)
WIDEN = 1.5  # voxels at the boundary are partly something else, so they spread more than the first guess's


@dataclass(frozen=True)
class LevelSetPrior:
    space: MapSpace
    volume: float  # of an average training shape, in cubic millimetres
    weights: Weights  # for the paper's energies

    def __post_init__(self) -> None:
        space = self.space
        shapes = space.modes.shape, space.reference.covariance.shape, space.reference.centroid.shape
        expected = (space.samples.shape[1], *space.mean.array.shape), (3, 3), (3,)
        if shapes != expected or space.scaling not in SCALINGS or min(self.volume, *self.variances) <= 0:
            raise ValueError("the parts of the shape space do not match")

    @property
    def variances(self) -> np.ndarray:
        return self.space.variances

    @property
    def total_variance(self) -> float:
        return self.space.total_variance

    @property
    def training_coefficients(self) -> np.ndarray:
        return self.space.samples / np.sqrt(self.variances)

    def field(self, coefficients: np.ndarray, shrink: float | None = None) -> Volume:
        """A shape of the space at the mean size, positive inside."""
        if shrink is not None:
            raise InputError("Only medial-ball models have a shrink factor.")
        return self.space.map(coefficients * np.sqrt(self.variances[: len(coefficients)]))

    def fit_mask(
        self, mask: sitk.Image, free: int | None
    ) -> tuple[np.ndarray, Volume, Callable[[np.ndarray], np.ndarray]]:
        """Coefficients, the fitted shape, and a map that carries points of the mean shape onto it."""
        shares = occupancy(mask, self.space.mean.spacing / 2, equivalent_radius(self.volume) / 2)
        pose = self.space.first_pose(shares.positions(shares.array > 0.5))
        coefficients = self.space.project(clipped_distances(shares.on(self.space.mean, np.linalg.inv(pose), 0.0)))
        coefficients[len(coefficients) if free is None else free :] = 0
        shape = PosedShape(self.space, coefficients, pose)

        def carry(points: np.ndarray) -> np.ndarray:
            """Points ride the zero level as the mean turns into the fitted shape."""
            for share in (0.25, 0.5, 0.75, 1, 1, 1):
                between = self.space.map(share * coefficients)
                slope = np.column_stack(
                    [between.holding(d).at(points) for d in np.gradient(between.array, between.spacing)]
                )
                points = points - slope * (between.at(points) / np.maximum((slope**2).sum(1), 0.2))[:, None]
            return apply(shape.to_patient, points)

        return coefficients / np.sqrt(self.variances), shape.distances(shares), carry

    def outline(self, evidence: Evidence, seed: int, report: Reporter) -> Outline:
        """The evolution under learned evidence."""
        believed = without_leaks(self.space, evidence)
        start = believed.log_odds.holding(filled(believed.main_piece))
        outline = evolve(self.space, Problem(believed, None, start), LEARNED, LEARNED_ROUNDS, report)
        return replace(outline, evidence=evidence)  # so that what was cut off shows as a disagreement

    def outline_by_paper(self, problem: Problem, energy_name: str, report: Reporter) -> Outline:
        weights = self.weights if energy_name == "region" else replace(self.weights, region=0.0)
        return evolve(self.space, problem, weights, PAPER_ROUNDS, report)

    def paper_problem(self, scan: Scan, levels: tuple[float, float] | None, near: np.ndarray | None) -> Problem:
        """Diffusion, the first guess, and the Gaussian region model and edges that follow from it."""
        radius = equivalent_radius(self.volume)
        if near is not None:
            scan = scan.window(near - 4 * radius, near + 4 * radius)
        filtered = diffuse(scan.values)[0]
        coarse = filtered.resampled(max(filtered.spacing, min(2 * filtered.spacing, radius / 16)))
        start = first_guess(coarse, float(self.space.mean.array.max()), self.volume, levels, near)
        low, high = start.bounds(start.array)
        filtered = filtered.window(low - 0.7 * radius, high + 0.7 * radius)
        inside = start.on(filtered, fill=0.0).array > 0.5
        around = ndimage.maximum_filter(inside, 2 * max(2, round(0.15 * radius / filtered.spacing)) + 1) & ~inside
        organ = regions.Gaussian.of_most(filtered.array[inside])
        organ = replace(organ, deviation=max(WIDEN * organ.deviation, 0.04))
        log_odds = regions.log_odds(
            filtered, organ, regions.Gaussian.of(filtered.array[around if around.any() else inside])
        )
        evidence = Evidence.within(log_odds, scan)
        return Problem(evidence, edge_force(filtered, organ).on(evidence.log_odds, fill=0.0), start)
