"""The schema of what a model has learned: for each key of the file, its attribute, its type and its range.

The keys are fixed, so an attribute can be renamed without touching any file. `catalogue` has the card's keys.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from shapeprior.appearance.appearance import Appearance
from shapeprior.appearance.detector import Detector
from shapeprior.appearance.nn.mlp import MLP
from shapeprior.appearance.nn.unet import LAYERS, UNet
from shapeprior.appearance.patches import Stencil
from shapeprior.appearance.preprocessing import Preprocessing
from shapeprior.appearance.segmenter import Segmenter
from shapeprior.geometry.volume import Volume
from shapeprior.geometry.voxels import equivalent_radius
from shapeprior.model.arrays import Array
from shapeprior.model.kinds import FLAG, Items, Nullable, Record, number, one_of, require, whole_number
from shapeprior.model.trained import TrainedModel
from shapeprior.priors.balls.prior import BallPrior
from shapeprior.priors.balls.space import BallSpace
from shapeprior.priors.levelset.evolution import Weights
from shapeprior.priors.levelset.moments import SCALINGS, Moments
from shapeprior.priors.levelset.prior import LevelSetPrior
from shapeprior.priors.levelset.space import MapSpace

# The ranges admit whatever training can give, from an organelle to a whale. `check_model` compares the sizes.
_FAR = 1e6  # mm
_LENGTH = number(1e-9, _FAR)
_VOLUME = number(1e-27, _FAR**3)
_VARIANCE = number(1e-40, _FAR**2)
_WEIGHT = number(0, 100)
_PARAMETER_RANGE = (-1e3, 1e3)  # of a network; trained ones stay near 1

APPEARANCE = Nullable(Record(Appearance, {
    "preprocessing": ("preprocessing", Record(Preprocessing, {
        "spacing_mm": ("spacing", _LENGTH),
        "window": ("window", Nullable(Items(number(-1e30, 1e30), 2, 2))),
        "textured": ("textured", FLAG),
    })),
    "detector": ("detector", Record(Detector, {
        "stencil": ("stencil", Record(Stencil, {
            "spacing_mm": ("spacing", _LENGTH),
            "squared_reaches": ("squared_reaches", Items(whole_number(1, 9), 2, 6)),
        })),
        "radius_mm": ("radius", _LENGTH),
        "calibrated": ("calibrated", FLAG),
        "voters_mm": ("voters", Array("float64", (None, 3), -_FAR, _FAR)),
        "voting_volume_mm3": ("voting_volume", _VOLUME),
        "networks": ("networks", Items(Record(MLP, {
            "layers": ("layers", Items(Array("float32", (None, None), *_PARAMETER_RANGE), 1, 8)),
        }), 1, 8)),
    })),
    "segmenter": ("segmenter", Record(Segmenter, {
        "network": ("network", Record(UNet, {
            "weights": ("weights", Items(Array("float32", (None,) * 3, *_PARAMETER_RANGE), 1, 99)),
            "biases": ("biases", Items(Array("float32", (None,), *_PARAMETER_RANGE), 1, 99)),
        })),
        "radius_mm": ("radius", _LENGTH),
        "calibrated": ("calibrated", FLAG),
    })),
    "usual_score": ("usual_score", number(0.01, 100)),
    "organ_levels": ("levels", Items(number(-2, 4), 2, 2)),
    "organ_spread": ("spread", number(0, 1e3)),
}))  # fmt: skip

_BALL_PRIOR = Record(BallPrior, {
    "volume_mm3": ("volume", _VOLUME),
    "spacing_mm": ("spacing", _LENGTH),
    "upright": ("upright", FLAG),
    "training_coefficients": ("training_coefficients", Array("float64", (None, None), -1e3, 1e3)),
    "space": ("space", Record(BallSpace, {
        "mean_balls": ("mean", Array("float64", (None, 4), -1e3, 1e3)),
        "modes": ("modes", Array("float64", (None, None), -1.001, 1.001)),
        "variances": ("variances", Array("float64", (None,), 1e-40, 1e6)),
        "noise_variance": ("noise", _VARIANCE),
        "total_variance": ("total_variance", _VARIANCE),
        "size_mm": ("size", _LENGTH),
    })),
})  # fmt: skip

_LEVEL_SET_PRIOR = Record(LevelSetPrior, {
    "volume_mm3": ("volume", _VOLUME),
    "weights": ("weights", Record(Weights, {
        "region": ("region", _WEIGHT),
        "edge": ("edge", _WEIGHT),
        "shape": ("shape", _WEIGHT),
        "smoothing": ("smoothing", _WEIGHT),
    })),
    "space": ("space", Record(MapSpace, {
        "mean": ("mean", Record(Volume, {
            "distances_mm": ("array", Array("float32", (None,) * 3, -_FAR, _FAR)),
            "origin_mm": ("origin", Array("float64", (3,), -_FAR, _FAR)),
            "spacing_mm": ("spacing", _LENGTH),
        })),
        "modes": ("modes", Array("float16", (None,) * 4, -65504, 65504)),
        "training_coefficients_mm": ("samples", Array("float64", (None, None), -_FAR, _FAR)),
        "total_variance": ("total_variance", _VARIANCE),
        "reference": ("reference", Record(Moments, {
            "centroid_mm": ("centroid", Array("float64", (3,), -_FAR, _FAR)),
            "covariance_mm2": ("covariance", Array("float64", (3, 3), -_FAR**2, _FAR**2)),
        })),
        "alignment": ("scaling", one_of(*SCALINGS)),
    })),
})  # fmt: skip


def structure_schema(method: str) -> Record:
    """The keys of a structure beside those of its card."""
    return Record(dict, {
        "one_sided": ("one_sided", FLAG),
        "training_dice": ("training_dice", Array("float64", (None,), 0, 1)),
        "prior": ("prior", _PRIORS[method].record),
    })  # fmt: skip


def check_model(model: TrainedModel) -> None:
    """Raise ValueError unless the parts, each valid by itself, fit together."""
    prior = model.prior
    radius = equivalent_radius(prior.volume)
    _PRIORS[prior.method].check(prior, radius)
    counts = len(model.training_dice), len(prior.variances)
    require(prior.training_coefficients.shape == counts, "the training coefficients", "one for each shape and mode")
    if model.appearance is not None:
        _check_appearance(model.appearance, radius)


def _check_ball_prior(prior: BallPrior, radius: float) -> None:
    space = prior.space
    require(space.modes.shape == (len(space.variances), space.mean.size - 3), "the modes", "of the mean's balls")
    require(radius / 32 < prior.spacing < radius / 6, "the prior's spacing", "1/32 to 1/6 of the organ's radius")
    thickest = space.size * space.mean[:, 3].max()
    require(radius / 20 < thickest < 1.5 * radius, "the balls", "of the organ's size")


def _check_level_set_prior(prior: LevelSetPrior, radius: float) -> None:
    mean = prior.space.mean
    require(prior.space.modes.shape == (len(prior.variances), *mean.shape), "the modes", "on the mean's grid")
    require(prior.variances.min() > 0, "the modes' variances", "positive")
    require(radius / 32 < mean.spacing < radius / 6, "the prior's spacing", "1/32 to 1/6 of the organ's radius")


def _check_appearance(appearance: Appearance, radius: float) -> None:
    preprocessing, detector, segmenter = appearance.preprocessing, appearance.detector, appearance.segmenter
    window = preprocessing.window
    require(window is None or window[0] < window[1], "the window", "from low to high")
    require(detector.calibrated == segmenter.calibrated == (window is not None), "calibrated", "true with a window")

    require(radius / 3 < detector.radius == segmenter.radius < 3 * radius, "both networks' radius", "the organ's")
    sizes = preprocessing.spacing, detector.stencil.spacing
    spacing = Preprocessing.spacing_for(detector.radius, preprocessing.spacing)
    expected = spacing, Detector.spacing_for(detector.radius, spacing)
    require(all(map(math.isclose, sizes, expected)), "the networks' spacings", "those that the organ's radius gives")
    voxels = 2 * detector.voting_volume / spacing**3  # it is a median of counts of working voxels
    require(math.isclose(voxels, round(voxels)), "the working spacing", "the one that the detector was trained at")

    widths = detector.widths
    expected_layers = [(inputs + 1, outputs) for inputs, outputs in zip(widths, widths[1:], strict=False)]
    for network in detector.networks:
        require([layer.shape for layer in network.layers] == expected_layers, "the detector", f"of the widths {widths}")
    shapes = [parameter.shape for parameter in segmenter.network.parameters]
    expected_shapes = [layer[1:] for layer in LAYERS] + [(layer.outputs,) for layer in LAYERS]
    require(shapes == expected_shapes, "the segmenter", "a U-Net with this version's layers")


class _PriorSchema(NamedTuple):
    record: Record
    check: Callable[[Any, float], None]  # takes the prior, and its organ's radius in mm


_PRIORS = {
    "balls": _PriorSchema(_BALL_PRIOR, _check_ball_prior),
    "levelset": _PriorSchema(_LEVEL_SET_PRIOR, _check_level_set_prior),
}
