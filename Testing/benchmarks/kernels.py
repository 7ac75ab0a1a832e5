"""Prints the seconds that the hot loops take, as JSON. A process's number of threads is fixed, so each runs this."""

import json
import timeit

import numpy as np

import shapeprior
from shapeprior.geometry.volume import Volume
from shapeprior.priors.balls import skin
from shapeprior.priors.levelset.band import Forces, NarrowBand
from shapeprior.threads import parallel_map, serial_blas


def skins():
    """Ten generations of the search, each of 16 hippocampi on a 1 mm grid."""
    balls, rng = shapeprior.load_model("hippocampus").balls(), np.random.default_rng(0)
    grid = skin.grid_around(balls, 1.0, 5.0)
    integrands = skin.Integrands.of(grid.with_array(rng.normal(size=grid.array.shape)))
    generations = balls + rng.normal(0, 0.1, (10, 16, *balls.shape))
    return lambda: [
        parallel_map(lambda one: integrands.integrate(one, skin.DEFAULT_SHRINK), each) for each in generations
    ]


def band():
    """Eighteen steps of the mean liver's contour on a 2 mm grid, with the band's upkeep."""
    mean = shapeprior.load_model("liver").trained.prior.space.mean
    distances = mean.resample_to(Volume.covering(mean.origin, mean.far_corner, 2.0))
    contour, forces = NarrowBand(distances), Forces(distances, 0.5, mean, np.eye(4), 1.0)
    return lambda: contour.advance(forces, 18)


if __name__ == "__main__":
    with serial_blas():
        print(json.dumps({job.__name__: min(timeit.repeat(job(), number=1, repeat=6)) for job in (skins, band)}))
