"""Perona-Malik diffusion that stops by itself (Platero et al., section 4).

It stops where the part removed is least correlated with the result, as Mrázek and Navara propose.
"""

import numpy as np

from shapeprior.geometry.volume import Volume
from shapeprior.threads import chunks, kernel, parallel_map

MOST_STEPS = 30


def diffuse(image: Volume) -> tuple[Volume, int]:
    """The filtered image, and the number of steps taken."""
    original = np.ascontiguousarray(image.array, np.float32)
    lines = original[::2, ::2]
    differences = np.abs(np.diff(lines, axis=2))[lines[..., 1:] > lines.min()]
    if np.count_nonzero(differences) <= 0.4 * differences.size:  # no noise to remove
        return image, 0
    # Steps well above the usual one between neighbours are edges, and do not conduct.
    contrast = np.float32(1.5 * np.median(differences[differences > 0]))
    current, lowest = original, np.inf
    for steps in range(MOST_STEPS):
        following = _step(current, contrast)
        sample = following.ravel()[::7]
        correlation = abs(np.corrcoef(original.ravel()[::7] - sample, sample)[0, 1])
        if steps >= 3 and not correlation < lowest:
            return image.with_array(current), steps
        current, lowest = following, correlation
    return image.with_array(current), MOST_STEPS


def _step(values: np.ndarray, contrast: np.floating) -> np.ndarray:
    following = np.empty_like(values)
    parallel_map(lambda part: _flow(values, following, contrast, part.start, part.stop), chunks(len(values), 32))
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
                following[i, j, k] = here + contrast * change / np.float32(7)
