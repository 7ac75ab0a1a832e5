"""A trained level-set shape space, and its use on masks and scans."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from shapeprior.appearance import regions
from shapeprior.appearance.diffusion import diffuse
from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.errors import InputError
from shapeprior.geometry.affines import transform_points
from shapeprior.geometry.components import fill_cavities
from shapeprior.geometry.conversion import occupancy
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import equivalent_radius
from shapeprior.priors.levelset.edges import edge_force
from shapeprior.priors.levelset.evolution import Problem, Weights, evolve
from shapeprior.priors.levelset.first_guess import first_guess
from shapeprior.priors.levelset.shape_fit import PosedShape
from shapeprior.priors.levelset.space import MapSpace, clipped_distances
from shapeprior.priors.protocol import IntensityProblem, MaskFit, PriorFit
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

    method: ClassVar[str] = "levelset"
    shrink: ClassVar[float | None] = None

    @property
    def variances(self) -> np.ndarray:
        return self.space.variances

    @property
    def total_variance(self) -> float:
        return self.space.total_variance

    @property
    def training_coefficients(self) -> np.ndarray:
        return self.space.samples / np.sqrt(self.variances)

    def shape(self, coefficients: np.ndarray, shrink: float | None = None) -> Volume:
        """A shape of the space at the mean size, positive inside."""
        if shrink is not None:
            raise InputError("Only medial-ball models have a shrink factor.")
        return self.space.map(coefficients * np.sqrt(self.variances[: len(coefficients)]))

    def balls(self, coefficients: np.ndarray) -> None:
        return None

    def fit_mask(self, mask: sitk.Image, modes: int | None) -> MaskFit:
        """Coefficients, the fitted shape, and a map that carries points of the mean shape onto it."""
        shares = occupancy(mask, self.space.mean.spacing / 2, equivalent_radius(self.volume) / 2)
        pose = self.space.first_pose(shares.positions(shares.array > 0.5))
        coefficients = self.space.project(
            clipped_distances(shares.resample_to(self.space.mean, np.linalg.inv(pose), 0.0))
        )
        coefficients[len(coefficients) if modes is None else modes :] = 0
        shape = PosedShape(self.space, coefficients, pose)

        def carry(points: np.ndarray) -> np.ndarray:
            """Points ride the zero level as the mean turns into the fitted shape."""
            for share in (0.25, 0.5, 0.75, 1, 1, 1):
                between = self.space.map(share * coefficients)
                slope = np.column_stack(
                    [between.with_array(d).interpolate(points) for d in np.gradient(between.array, between.spacing)]
                )
                points = points - slope * (between.interpolate(points) / np.maximum((slope**2).sum(1), 0.2))[:, None]
            return transform_points(shape.to_patient, points)

        return MaskFit(coefficients / np.sqrt(self.variances), shape.distances(shares), carry)

    def fit_evidence(self, evidence: Evidence, seed: int, report: Reporter) -> PriorFit:
        """The evolution under learned evidence."""
        start = evidence.log_odds.with_array(fill_cavities(evidence.largest_component))
        return evolve(self.space, Problem(evidence, None, start), LEARNED, LEARNED_ROUNDS, report)

    def fit_intensities(self, problem: IntensityProblem, seed: int, report: Reporter) -> PriorFit:
        levels = problem.appearance.levels if problem.appearance else None
        # In a scan that shows nothing like the organ, the paper's first guess needs no help.
        near = problem.centre if problem.is_chosen else None
        weights = self.weights if problem.energy == "region" else replace(self.weights, region=0.0)
        return evolve(self.space, self.paper_problem(problem.scan, levels, near), weights, PAPER_ROUNDS, report)

    def paper_problem(self, scan: PreparedScan, levels: tuple[float, float] | None, near: np.ndarray | None) -> Problem:
        """Diffusion, the first guess, and the Gaussian region model and edges that follow from it."""
        radius = equivalent_radius(self.volume)
        if near is not None:
            scan = scan.crop(near - 4 * radius, near + 4 * radius)
        filtered = diffuse(scan.values)[0]
        coarse = filtered.resample(max(filtered.spacing, min(2 * filtered.spacing, radius / 16)))
        start = first_guess(coarse, float(self.space.mean.array.max()), self.volume, levels, near)
        low, high = start.bounds(start.array)
        filtered = filtered.crop(low - 0.7 * radius, high + 0.7 * radius)
        inside = start.resample_to(filtered, fill=0.0).array > 0.5
        around = ndimage.maximum_filter(inside, 2 * max(2, round(0.15 * radius / filtered.spacing)) + 1) & ~inside
        organ = regions.Gaussian.of_most(filtered.array[inside])
        organ = replace(organ, deviation=max(WIDEN * organ.deviation, 0.04))
        log_odds = regions.log_odds(
            filtered, organ, regions.Gaussian.of(filtered.array[around if around.any() else inside])
        )
        evidence = Evidence.within(log_odds, scan)
        return Problem(evidence, edge_force(filtered, organ).resample_to(evidence.log_odds, fill=0.0), start)
