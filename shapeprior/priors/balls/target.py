"""A known shape, prepared for fitting balls to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import dice
from shapeprior.priors.balls import skin
from shapeprior.priors.balls.search import adam
from shapeprior.priors.shapes import distance_map_of, genus_of, interior_balls

MISFIT_LIMIT = 1.5  # voxels; the pull of the boundary levels off here, so that a far part does not outweigh the rest
NOISE_TUNNEL = 0.7  # voxels; a tunnel that closes when the shape grows by this is noise in the outline
SMALLEST_RADIUS = 0.4  # voxels; a ball that vanished would get no gradient to grow again
COUPLING_WIDTH = 0.35  # of the mean distance between balls: those this near move together
OWN_MOTION = 0.15  # of a ball, beside the motion that it shares with its neighbours


@dataclass(frozen=True)
class Target:
    distance: Volume  # signed, in mm
    misfit: skin.Integrands  # its body integral is least for the shape itself
    genus: int
    porous: bool  # `distance` is that of the mask's outer envelope

    @classmethod
    def of(cls, mask: sitk.Image) -> "Target":
        distance, porous = distance_map_of(mask)
        misfit = distance.with_array(np.clip(-distance.array / distance.spacing, -MISFIT_LIMIT, MISFIT_LIMIT))
        genus = min(genus_of(distance.array > 0), genus_of(distance.array > -NOISE_TUNNEL * distance.spacing))
        return cls(distance, skin.Integrands.of(misfit), genus, porous)

    @property
    def spacing(self) -> float:
        return self.distance.spacing

    @property
    def interior(self) -> np.ndarray:
        return self.distance.positions(self.distance.array > 0)

    @cached_property
    def interior_balls(self) -> np.ndarray:
        return interior_balls(self.distance)

    def dice(self, balls: np.ndarray) -> float:
        return dice(self._inside_skin(balls), self.distance.array > 0)

    def genus_lost(self, balls: np.ndarray) -> int:
        """How many fewer tunnels the balls' skin has than the shape."""
        return max(0, self.genus - genus_of(self._inside_skin(balls)))

    def refit(self, balls: np.ndarray, stiffness: float = 0.0) -> np.ndarray:
        """Move balls until their skin matches. With `stiffness`, neighbours move together and keep their places."""
        coupling = np.eye(len(balls))
        if stiffness:
            apart = np.linalg.norm(balls[:, None, :3] - balls[:, :3], axis=2)
            coupling = np.exp(-0.5 * (apart / (COUPLING_WIDTH * apart.mean())) ** 2) + OWN_MOTION * coupling
            coupling /= np.linalg.norm(coupling, axis=1, keepdims=True)

        def moved(moves: np.ndarray) -> np.ndarray:
            placed = balls + coupling @ moves
            placed[:, 3] = np.maximum(placed[:, 3], SMALLEST_RADIUS * self.spacing)
            return placed

        def gradient(moves: np.ndarray) -> np.ndarray:
            _, gradients = self.misfit.integrate(moved(moves), skin.DEFAULT_SHRINK, gradient=True)
            return coupling.T @ gradients[skin.BODY, :-1].reshape(-1, 4) + stiffness * moves / self.spacing**2

        step_voxels = 0.08 if stiffness else 0.2  # coupled moves add up, so each is shorter
        return moved(adam(gradient, np.zeros(balls.shape), step_voxels * self.spacing, steps=60))

    def _inside_skin(self, balls: np.ndarray) -> np.ndarray:
        return skin.depth(balls, skin.DEFAULT_SHRINK, self.distance, self.spacing).array > 0
