"""Perona-Malik diffusion that stops by itself (Platero et al., section 4).

It stops where the part removed is least correlated with the result, as Mrázek and Navara propose.
"""

from types import SimpleNamespace

import numpy as np

from shapeprior.geometry.volume import Volume
from shapeprior.threads import chunks, kernel, parallel_map

MOST_STEPS = 30  # bounds the time where the correlation keeps falling

_DIFFUSION = SimpleNamespace(
    least_noise=0.4,  # the share of neighbouring voxels that differ; with fewer, there is no noise to remove
    edge=1.5,  # times their median difference; larger differences are edges, and do not conduct
    fewest_steps=3,  # taken whatever the correlation does
    stride=7,  # the correlation is measured on one voxel in this many, for speed
    slices_per_task=32,  # for one thread at a time
)


def diffuse(image: Volume) -> tuple[Volume, int]:
    """The filtered image, and the number of steps taken."""
    original = np.ascontiguousarray(image.array, np.float32)
    lines = original[::2, ::2]  # a sample of the rows along z
    differences = np.abs(np.diff(lines, axis=2))[lines[..., 1:] > lines.min()]
    if np.count_nonzero(differences) <= _DIFFUSION.least_noise * differences.size:
        return image, 0
    contrast = np.float32(_DIFFUSION.edge * np.median(differences[differences > 0]))
    current, lowest = original, np.inf
    for steps in range(MOST_STEPS):
        following = _step(current, contrast)
        sample = following.ravel()[:: _DIFFUSION.stride]
        correlation = abs(np.corrcoef(original.ravel()[:: _DIFFUSION.stride] - sample, sample)[0, 1])
        if steps >= _DIFFUSION.fewest_steps and not correlation < lowest:
            return image.with_array(current), steps
        current, lowest = following, correlation
    return image.with_array(current), MOST_STEPS


def _step(values: np.ndarray, contrast: np.floating) -> np.ndarray:
    following = np.empty_like(values)
    parallel_map(
        lambda part: _flow(values, following, contrast, part.start, part.stop),
        chunks(len(values), _DIFFUSION.slices_per_task),
    )
    return following


@kernel
def _flow(values: np.ndarray, following: np.ndarray, contrast: float, start: int, stop: int) -> None:
    nx, ny, nz = values.shape
    for i in range(start, stop):
        for j in range(ny):
            for k in range(nz):
                here, change = values[i, j, k], np.float32(0)
                for neighbour in (
                    values[max(i - 1, 0), j, k],
                    values[min(i + 1, nx - 1), j, k],
                    values[i, max(j - 1, 0), k],
                    values[i, min(j + 1, ny - 1), k],
                    values[i, j, max(k - 1, 0)],
                    values[i, j, min(k + 1, nz - 1)],
                ):
                    rise = (neighbour - here) / contrast
                    change += rise / (np.float32(1) + rise * rise)
                following[i, j, k] = here + contrast * change / np.float32(7)  # stable with 6 neighbours
