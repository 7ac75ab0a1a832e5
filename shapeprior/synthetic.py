"""Made-up scans with known outlines, for the demo, the self-tests and Sample Data. Needs only numpy and SimpleITK."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from shapeprior.errors import InputError

_Drawing = tuple[np.ndarray, np.ndarray]  # intensities and the organ, both [z, y, x]


@dataclass(frozen=True)
class _Kind:
    size: tuple[int, int, int]
    spacing: tuple[float, float, float]
    draw: Callable[[np.ndarray, np.random.Generator], _Drawing]


def make_case(kind: str, seed: int) -> tuple[sitk.Image, sitk.Image]:
    """A scan and its mask: "bean" (small, like MRI), "lobe" (large, like CT) or "torus" (binary)."""
    if kind not in _KINDS:
        raise InputError(f"There is no synthetic case called {kind!r}. Choose from {', '.join(_KINDS)}.")
    chosen = _KINDS[kind]
    axes = [(np.arange(n) - (n - 1) / 2) * step for n, step in zip(chosen.size, chosen.spacing, strict=True)]
    positions = np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], axis=-1)
    intensities, organ = chosen.draw(positions, np.random.default_rng(seed))
    image = sitk.GetImageFromArray(intensities.astype(np.float32))
    image.SetSpacing(chosen.spacing)
    image.SetOrigin([float(axis[0]) for axis in axes])
    mask = sitk.GetImageFromArray(organ.astype(np.uint8))
    mask.CopyInformation(image)
    return image, mask


def _posed(positions: np.ndarray, rng: np.random.Generator, shift: float, scale: float = 0.06) -> np.ndarray:
    turn = sitk.Euler3DTransform((0, 0, 0), *rng.normal(0, 0.08, 3))
    rotation = np.reshape(turn.GetMatrix(), (3, 3))
    return (positions - rng.uniform(-shift, shift, 3)) @ rotation / np.exp(rng.normal(0, scale))


def _ellipsoid(positions: np.ndarray, centre: object, semi_axes: object) -> np.ndarray:
    """Below 1 inside."""
    return np.linalg.norm((positions - np.asarray(centre)) / np.asarray(semi_axes), axis=-1)


def _blurred(array: np.ndarray, voxels: float) -> np.ndarray:
    return sitk.GetArrayFromImage(sitk.SmoothingRecursiveGaussian(sitk.GetImageFromArray(array), voxels))


def _texture(shape: tuple[int, ...], voxels: float, rng: np.random.Generator) -> np.ndarray:
    field = _blurred(rng.normal(size=shape), voxels)
    return field / np.median(np.abs(field)) * 0.67


def _bean(positions: np.ndarray, rng: np.random.Generator) -> _Drawing:
    x, y, z = np.moveaxis(_posed(positions, rng, 2.5), -1, 0)
    along = y / rng.uniform(15.5, 18.5)
    x = x + rng.uniform(4, 7) * (along**2 - 0.3)
    z = z - rng.uniform(2, 5) * along
    girth = 1 - rng.uniform(0.15, 0.35) * np.clip(along, -1, 1)
    bent = np.stack([x / girth, along, z / girth], axis=-1)
    level = _ellipsoid(bent, 0, (rng.uniform(6.5, 8.5), 1, rng.uniform(4.5, 6)))
    scan = 100 + 7 * _texture(level.shape, 3, rng)
    scan[(level < 1.4) & (x > 0.5) & (z > -1)] = 25  # fluid along one flank, which gives the bean a side
    scan[_ellipsoid(np.stack([x, y, z], -1), (-3, -15, 8), (6, 5, 5)) < 1] = 66  # a neighbour that looks the same
    scan[level < 1] = 62
    scan = _blurred(scan, 0.6) + rng.normal(0, 4, scan.shape)
    return np.abs(scan) * np.exp(rng.uniform(0, 3)), level < 1


def _lobe(positions: np.ndarray, rng: np.random.Generator) -> _Drawing:
    at = _posed(positions, rng, 8, 0.04)
    body = _ellipsoid(at[..., :2], 0, (135, 100))
    scan = np.select([body < 0.88, body < 1], [-90.0, 45.0], -1000.0)
    scan[(body < 0.86) & (at[..., 2] > 58 - 0.002 * at[..., 0] ** 2)] = -800
    scan[(body < 0.8) & (at[..., 2] < 30) & (_texture(body.shape, 2.5, rng) > 0.7)] = 50
    scan[_ellipsoid(at[..., :2], (0, 62), (17, 17)) < 1] = 450
    level = rng.uniform(90, 125)
    scan[_ellipsoid(at, (78, 30, 10), (24, 30, 36)) < 1] = level + 8  # a smaller organ that looks the same
    scan[_ellipsoid(at, (15, -35, 58), (32, 28, 24)) < 1] = level + 45
    main = _ellipsoid(at, (-58, 0, 0), np.array([46, 58, 55]) * rng.uniform(0.88, 1.1, 3))
    wing = _ellipsoid(at, (rng.uniform(-15, 0), -35, 18), np.array([50, 25, 22]) * rng.uniform(0.8, 1.15, 3))
    organ = np.maximum(main, 0.1) ** -4 + np.maximum(wing, 0.1) ** -4 > 1
    scan[organ] = level
    scan[(main < 0.75) & (_texture(body.shape, 1.5, rng) > 2)] = level + 60
    return np.round(_blurred(scan, 0.5) + rng.normal(0, 10, scan.shape)), organ


def _torus(positions: np.ndarray, rng: np.random.Generator) -> _Drawing:
    x, y, z = np.moveaxis(_posed(positions, rng, 2, 0.0), -1, 0)
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    ring_x, ring_y = rng.uniform(18, 23) * np.cos(angles), rng.uniform(13, 17) * np.sin(angles)
    in_plane = np.full(x.shape, np.inf)
    for centre_x, centre_y in zip(ring_x, ring_y, strict=True):
        np.minimum(in_plane, (x - centre_x) ** 2 + (y - centre_y) ** 2, out=in_plane)
    organ = in_plane + z**2 < rng.uniform(4.8, 6.5) ** 2
    return 255.0 * organ, organ


_KINDS = {
    "bean": _Kind((36, 52, 34), (1.0, 1.0, 1.0), _bean),
    "lobe": _Kind((100, 80, 48), (3.0, 3.0, 4.0), _lobe),
    "torus": _Kind((68, 56, 30), (1.0, 1.0, 1.0), _torus),
}
