"""The edge term of (9) and (11), with its polarity taken from the local contrast."""

import numpy as np
from scipy import ndimage

from shapeprior.appearance.regions import Gaussian
from shapeprior.geometry.volume import Volume


def edge_force(image: Volume, organ: Gaussian) -> Volume:
    """Positive on the organ's side of an edge and negative beyond it, whichever side is brighter.

    The organ's side is the one nearer its own intensity, so the term is u_ηη of the distance from that intensity.
    """
    unlike = np.minimum(np.abs(image.array - organ.mean) / max(3 * organ.deviation, 0.1), 2)
    gradient = np.gradient(ndimage.gaussian_filter(unlike, 0.7))
    squared = gradient[0] ** 2 + gradient[1] ** 2 + gradient[2] ** 2
    # u_ηη = ∇u · ∇(|∇u|²) / (2 |∇u|²)
    along = sum(part * change for part, change in zip(gradient, np.gradient(squared), strict=True))
    return image.with_array(4 * along / (2 * squared + 1e-3))
