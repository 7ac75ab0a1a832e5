"""Connected components and cavities of 3D masks."""

import numpy as np
import scipy  # its subpackages are slow to import, and this way each loads on first use


def label_components(inside: np.ndarray, *, diagonal: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Number the connected components of a mask.

    Parameters
    ----------
    inside : ndarray of bool
    diagonal : bool
        Whether voxels that share only an edge or a corner are connected (26-connectivity, not 6). Use it for drawn
        labels, whose thin parts step diagonally between thick slices. On the working grid such a contact is a leak.

    Returns
    -------
    components : ndarray of int
        Each voxel's component, counted from 1. The background is 0.
    sizes : ndarray of int
        The voxels in each component, by its number. `sizes[0]` is 0.
    """
    components, count = scipy.ndimage.label(inside, np.ones((3, 3, 3)) if diagonal else None)
    return components, np.bincount(components[components > 0], minlength=count + 1)


def largest_component(inside: np.ndarray) -> np.ndarray:
    components, sizes = label_components(inside)
    return components == max(1, sizes.argmax())


def outer_background(inside: np.ndarray) -> np.ndarray:
    """The background that is connected to the array's edge."""
    components, _ = label_components(np.pad(~inside, 1, constant_values=True))
    return components[1:-1, 1:-1, 1:-1] == components[0, 0, 0]


def fill_cavities(inside: np.ndarray) -> np.ndarray:
    """The mask with its closed cavities filled. Tunnels stay. `ndimage.binary_fill_holes` takes many passes."""
    return ~outer_background(inside)
