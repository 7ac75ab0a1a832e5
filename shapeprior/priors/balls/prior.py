"""A trained medial-ball shape space, and its use on masks and scans."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import SimpleITK as sitk

from shapeprior.appearance import regions
from shapeprior.appearance.evidence import Evidence
from shapeprior.appearance.preprocessing import PreparedScan
from shapeprior.errors import InputError, NotFoundError
from shapeprior.geometry.components import largest_component
from shapeprior.geometry.distances import signed_distance
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import equivalent_radius
from shapeprior.priors import registration as alignment
from shapeprior.priors.balls import skin
from shapeprior.priors.balls.energy import Energy, LinearEnergy, RegionEnergy, edge_energy, evidence_energy
from shapeprior.priors.balls.placement import best_place
from shapeprior.priors.balls.search import SHAPE, Objective, Search, minimise
from shapeprior.priors.balls.space import BallSpace
from shapeprior.priors.balls.target import SHRINK, Target, sketch
from shapeprior.priors.protocol import IntensityProblem, MaskFit, PriorFit
from shapeprior.priors.registration import Similarity
from shapeprior.progress import Reporter

# Learned evidence has one clear optimum, which gradient steps reach without a global search.
LEARNED = Search(beta=5e-5, generations=0, steps=70, pose_weight=0.1)
PAPER = Search(beta=1.2e-2, generations=20, steps=30, pose_weight=2.0)
# How hard the boundary is drawn to the fitted shape, in log-odds for each voxel of distance.
LEARNED_PULL, PAPER_PULL = 0.25, 5.0


@dataclass(frozen=True)
class BallPrior:
    space: BallSpace
    volume: float  # of an average training shape, in cubic millimetres
    spacing: float  # of the grid on which skins are compared with images
    upright: bool  # the training shapes all lay in about one orientation
    training_coefficients: np.ndarray

    method: ClassVar[str] = "balls"
    shrink: ClassVar[float | None] = SHRINK

    @property
    def variances(self) -> np.ndarray:
        return self.space.variances

    @property
    def total_variance(self) -> float:
        return self.space.total_variance

    def balls(self, coefficients: np.ndarray) -> np.ndarray:
        return self.space.size * self.space.balls(coefficients @ self.space.whitening[: len(coefficients)])

    def shape(self, coefficients: np.ndarray, shrink: float | None = None) -> Volume:
        """A shape of the space at the mean size, positive inside."""
        if shrink is not None and not 0 < shrink <= 1:
            raise InputError(f"The shrink factor must be above 0 and at most 1, not {shrink}.")
        balls, spacing = self.balls(coefficients), 0.7 * self.spacing
        return skin.depth(balls, shrink or SHRINK, skin.grid_around(balls, spacing), 1.5 * spacing)

    def fit_mask(self, mask: sitk.Image, modes: int | None) -> MaskFit:
        """Coefficients, the fitted shape, and a map that carries points of the mean shape onto it."""
        target = Target.of(mask)
        start = self._registered(target.sketch)
        energy = LinearEnergy(target.misfit, len(target.interior))
        objective = Objective(self.space, start, energy, replace(LEARNED, beta=2e-4, steps=100, free=modes))
        parameters = minimise(objective)
        balls, shrink = objective.skin(parameters)
        coefficients = parameters[SHAPE][: len(self.variances)]
        mean, pose = self.space.size * self.space.mean, objective.pose(parameters)

        def carry(points: np.ndarray) -> np.ndarray:
            """A point keeps its direction from, and relative distance to, the blend of balls that it lies on."""
            weights = skin.skin_function(mean, SHRINK, points)[1]
            arms = (points - weights @ mean[:, :3]) @ pose.rotation.T
            return weights @ balls[:, :3] + arms * (weights @ balls[:, 3:]) / (weights @ mean[:, 3:])

        field = skin.depth(balls, shrink, skin.grid_around(balls, target.spacing / 2), target.spacing)
        return MaskFit(np.pad(coefficients, (0, len(self.variances) - len(coefficients))), field, carry)

    def fit_evidence(self, evidence: Evidence, seed: int, report: Reporter) -> PriorFit:
        """The shape that fits learned evidence, and the boundary settled near it."""
        coarse = evidence
        if evidence.log_odds.spacing < 0.7 * self.spacing:
            seen = evidence.valid.resample(self.spacing)
            coarse = Evidence(evidence.log_odds.resample(self.spacing), seen.with_array(seen.array > 0.5))
        energy = evidence_energy(coarse, self.volume / coarse.log_odds.spacing**3)
        blob = coarse.log_odds.with_array(coarse.largest_component)
        points = blob.positions(blob.array)
        if len(points) < 8:
            raise NotFoundError("Nothing in the scan looks like the organ.")
        size = self.space.size * float(np.clip(np.cbrt(len(points) * blob.spacing**3 / self.volume), 0.8, 1.25))
        starts = [self._placed(points.mean(0), size), self._registered(sketch(signed_distance(blob)))]
        return self._fit(energy, starts, LEARNED, evidence, LEARNED_PULL, seed, report)

    def fit_intensities(self, problem: IntensityProblem, seed: int, report: Reporter) -> PriorFit:
        spread = problem.appearance.spread if problem.appearance else None
        return self.outline_by_paper(problem.scan, problem.centre, spread, problem.energy, seed, report)

    def outline_by_paper(
        self,
        scan: PreparedScan,
        near: np.ndarray | None,
        spread: float | None,
        energy_name: str,
        seed: int,
        report: Reporter,
        search: Search = PAPER,
    ) -> PriorFit:
        """With the region or the edge energy. `spread` is that of the training set's organs, if it had images."""
        centre = near
        if centre is None or spread is None:  # no locator has placed the organ
            centre = best_place(scan, self.shape(np.zeros(0)), self.upright, near)
            search = replace(search, pose_weight=0.1, generations=2 * search.generations)
        start = self._placed(centre, self.space.size)
        box = skin.grid_around(start(self.space.mean), self.spacing, 0.5 * equivalent_radius(self.volume))
        if not self.upright:
            reach = np.linalg.norm(box.far_corner - box.origin) / 2
            box = Volume.covering(centre - reach, centre + reach, self.spacing)
        values = scan.values.crop(box.origin, box.far_corner)
        core = skin.depth(start(self.space.mean), SHRINK, values, values.spacing).array > 0
        own = regions.Gaussian.of_organ(values.array, core)
        # The level varies too much between scans to be taken from the training set; the band's width does not.
        if spread is not None:
            own = replace(own, deviation=max(spread * regions.contrast(values.array), regions.FINEST))
        alike = regions.likeness(values, own)
        coarse = alike if values.spacing > 0.7 * self.spacing else alike.resample(self.spacing)
        make = RegionEnergy.of if energy_name == "region" else edge_energy
        starts = [start]
        if energy_name == "edge":
            search = replace(search, generations=search.generations + search.steps, steps=0)
        blob = coarse.with_array(largest_component(coarse.array > 0.5))
        if 0.6 < blob.array.sum() * blob.spacing**3 / self.volume < 1.7:  # the organ stands clear, so shows its pose
            starts.append(self._registered(sketch(signed_distance(blob))))
        evidence = Evidence.within(alike.with_array(8 * alike.array - 4), scan)
        return self._fit(
            make(coarse, self.volume / coarse.spacing**3), starts, search, evidence, PAPER_PULL, seed, report
        )

    def _fit(
        self,
        energy: Energy,
        starts: Sequence[Similarity],
        search: Search,
        evidence: Evidence,
        pull: float,
        seed: int,
        report: Reporter,
    ) -> PriorFit:
        start = min(starts, key=lambda pose: energy(pose(self.space.mean), SHRINK)[0])
        objective = Objective(self.space, start, energy, search)

        def watch(fraction: float, parameters: np.ndarray) -> None:
            balls, shrink = objective.skin(parameters)
            grid = skin.grid_around(balls, self.spacing)
            report(fraction, "Fitting the shape", lambda: skin.depth(balls, shrink, grid, 2 * self.spacing).surface())

        balls, shrink = objective.skin(minimise(objective, seed, watch))
        shape = signed_distance(skin.depth(balls, shrink, evidence.log_odds, 1.5 * evidence.log_odds.spacing), 0.0)
        settled = evidence.log_odds.array * evidence.valid.array + pull * shape.array / self.spacing
        return PriorFit(shape.with_array(settled), shape, evidence)

    def _placed(self, centroid: np.ndarray, size: float) -> Similarity:
        return Similarity(size, np.eye(3), centroid - size * self._sketch[:, :3].mean(0))

    def _registered(self, target_sketch: np.ndarray) -> Similarity:
        return alignment.register(self._sketch, target_sketch)[0]

    @cached_property
    def _sketch(self) -> np.ndarray:
        return sketch(signed_distance(self.shape(np.zeros(0)), 0.0)) / self.space.size
