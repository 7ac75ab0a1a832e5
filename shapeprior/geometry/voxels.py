"""Plain voxel arrays: boxes, overlap, connected components and cavities. Slicer's own process can import it."""

import numpy as np

Box = tuple[slice, ...]  # one slice for each axis of an array


def indices_where(chosen: np.ndarray) -> np.ndarray:
    """What `np.argwhere` gives, several times as fast."""
    return np.transpose(np.unravel_index(np.flatnonzero(chosen), chosen.shape))


def bounding_box(voxels: np.ndarray) -> Box:
    """The smallest box around the non-zero voxels of a 3D array. If there are none, the box of its first voxel."""
    box = [slice(None)] * 3
    for axis in range(3):
        occupied = np.flatnonzero(voxels[tuple(box)].any(axis=tuple({0, 1, 2} - {axis})))
        box[axis] = slice(int(occupied[0]), int(occupied[-1]) + 1) if occupied.size else slice(0, 1)
    return tuple(box)


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """The Dice coefficient of two masks, or the expected Dice where one holds probabilities."""
    return float(2 * np.sum(first * second) / max(first.sum() + second.sum(), 1e-9))


def equivalent_radius(volume: float) -> float:
    """The radius of the ball with this volume. An organ's is the length by which all sizes are set."""
    return float(np.cbrt(3 * volume / (4 * np.pi)))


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
    from scipy import ndimage  # slow to import, and Slicer's own process has no use for it

    components, count = ndimage.label(inside, np.ones((3, 3, 3)) if diagonal else None)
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
