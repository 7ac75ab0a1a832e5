"""Draws the networks' training samples: where the patches lie, and what is to be predicted from each."""

from types import SimpleNamespace

import numpy as np

from shapeprior.appearance.augmentation import Augmenter
from shapeprior.appearance.detector import VOTING_REACH, Detector
from shapeprior.appearance.examples import PatchSource
from shapeprior.appearance.nn.mlp import Samples
from shapeprior.appearance.patches import Cube
from shapeprior.geometry.volume import Volume

_DETECTOR = SimpleNamespace(
    candidates=6,  # points drawn for each sample, so that enough of them lie near the organ
    near=2 * VOTING_REACH,  # organ radii outside it; so voters and their neighbours are both met
    probabilities=(0.5, 0.25, 0.25),  # of a patch near the organ, anywhere in the scan, and near it in a wrong pose
    wrong_anywhere=0.3,  # the probability that a patch from anywhere is in a wrong pose too
    rotation_sd=0.2,  # radians; patients lie differently
    offset_weight=2,  # in the loss, of the way to the centre beside the two classifications
    corrupted_one_in=6,  # of the patches in a wrong pose; these stand for scans of quite another kind
    faded_contrast=0.05,  # the largest share that stays in a patch that is made blank
)
_SEGMENTER = SimpleNamespace(
    on_boundary=0.65,  # the probability of a cube there; the others meet what merely looks like the organ
    candidates=60,  # points, of which such a cube takes the nearest to the boundary
    depth_sd=0.2,  # organ radii of noise in that choice
    rotation_sd=0.16,  # radians
    on_voxels=0.15,  # the probability of a cube that interpolation does not blur, as none is when segmenting
    elastic_sd=0.08,  # of half the cube's side
    centre_sd=0.12,  # organ radii; in use, the centre is only the detector's estimate
)


def draw_detector_samples(
    source: PatchSource, detector: Detector, augmenter: Augmenter, count: int, rng: np.random.Generator
) -> Samples:
    """Patches with their targets: is the centre organ, does it vote, and which way is the organ's centre?

    The right anatomy in a wrong pose does not vote, so that a scan with a wrong header is refused.
    """
    candidates = rng.integers(len(source.nearby), size=_DETECTOR.candidates * count)
    is_far = source.depths[candidates] < -_DETECTOR.near * detector.radius
    points = source.nearby[candidates[np.argsort(is_far, kind="stable")[:count]]]
    kind = rng.choice(3, count, p=_DETECTOR.probabilities)
    is_anywhere = kind == 1
    points[is_anywhere] = rng.choice(source.anywhere, is_anywhere.sum())

    placement = augmenter.random_placement(points, _DETECTOR.rotation_sd, rng)
    is_wrong = (kind == 2) | (is_anywhere & (rng.random(count) < _DETECTOR.wrong_anywhere))
    placement.matrices[is_wrong] = placement.matrices[is_wrong] @ augmenter.wrong_poses(is_wrong.sum(), rng)
    batch = augmenter.read(source, detector.stencil, placement, rng)
    _corrupt(batch.intensities, np.flatnonzero(is_wrong)[: is_wrong.sum() // _DETECTOR.corrupted_one_in], rng)

    is_voter = (source.distance.interpolate(points) > -VOTING_REACH * detector.radius) & ~is_wrong
    to_centre = placement.to_patch_axes(source.centre - points) / detector.radius
    targets = np.column_stack([batch.labels, is_voter, to_centre])
    weights = np.column_stack([~is_wrong, np.ones(count), *[_DETECTOR.offset_weight * is_voter] * 3])
    return Samples(
        detector.features(batch.intensities), targets.astype(np.float32), weights.astype(np.float32), logits=2
    )


def draw_segmenter_sample(
    source: PatchSource, cube: Cube, augmenter: Augmenter, rng: np.random.Generator
) -> tuple[Volume, np.ndarray, float]:
    """One augmented cube, placed relative to the organ's centre; its label; and the organ's level in it."""
    count = _SEGMENTER.candidates if rng.random() < _SEGMENTER.on_boundary else 1
    candidates = rng.integers(len(source.nearby), size=count)
    depths = source.depths[candidates] + rng.normal(0, _SEGMENTER.depth_sd * augmenter.radius)
    point = source.nearby[candidates[np.abs(depths).argmin()]]

    placement = augmenter.random_placement(point[None], _SEGMENTER.rotation_sd, rng)
    if rng.random() < _SEGMENTER.on_voxels and augmenter.upright:
        scan = source.pyramids[0][0]
        placement.centres[0] = scan.position(np.floor(scan.index(point)) + 0.5)  # a cube's side is even
        placement.matrices[0] = np.eye(3)
        batch = augmenter.read(source, cube, placement, rng)
    else:
        batch = augmenter.read(source, cube.deformed(_SEGMENTER.elastic_sd * cube.reach, rng), placement, rng)

    from_centre = placement.to_patch_axes(placement.centres - source.centre)[0]
    from_centre += rng.normal(0, _SEGMENTER.centre_sd * augmenter.radius, 3)
    patch = Volume(batch.intensities.reshape((cube.side,) * 3), from_centre - cube.reach, cube.spacing)
    return patch, batch.labels.reshape(patch.shape), batch.levels.item()


def _corrupt(patches: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> None:
    """Invert a third of these patches, shuffle a third, and make a third nearly blank, in place."""
    inverted, shuffled, faded = np.array_split(rows, 3)
    patches[inverted] = 1 - patches[inverted]
    patches[shuffled] = rng.permuted(patches[shuffled], axis=1)
    grey = rng.random((len(faded), 1))
    patches[faded] = grey + (patches[faded] - grey) * rng.uniform(0, _DETECTOR.faded_contrast, (len(faded), 1))
