"""Rewrites the manifest of a released format in the keys of the current one. The standard library only."""

from functools import partial
from typing import Any

from shapeprior.model.kinds import lookup


def from_format_1(manifest: Any, file_digest: str) -> dict[str, Any]:
    """Format 1 had one structure, and no checksum. Its arrays stay as they are, and so does its number."""
    old = partial(lookup, lookup(manifest, "model"))
    structure = {
        key: old(f"card/{key}") for key in ("name", "colour", "sct_code", "method", "shapes", "paired", "side")
    }
    structure |= {
        "one_sided": old("one_sided"),
        "training_dice": old("training_dice"),
        "prior": _ball_prior(old("prior")) if structure["method"] == "balls" else _level_set_prior(old("prior")),
    }
    return {
        "format": 1,
        "card": {
            key: old(f"card/{key}") for key in ("scans", "data", "credit", "licence", "suits", "accuracy", "failures")
        },
        "structures": [structure],
        "appearance": old("appearance") and _appearance(old("appearance")),
        "format_1_digest": file_digest,
    }


def _ball_prior(prior: Any) -> dict[str, Any]:
    old = partial(lookup, prior)
    return {
        "volume_mm3": old("volume"),
        "spacing_mm": old("spacing"),
        "upright": old("upright"),
        "training_coefficients": old("training_coefficients"),
        "space": {
            "mean_balls": old("space/mean"),
            "modes": old("space/modes"),
            "variances": old("space/variances"),
            "noise_variance": old("space/noise"),
            "total_variance": old("space/total_variance"),
            "size_mm": old("space/size"),
        },
    }


def _level_set_prior(prior: Any) -> dict[str, Any]:
    old = partial(lookup, prior)
    return {
        "volume_mm3": old("volume"),
        "weights": old("weights"),
        "space": {
            "mean": {
                "distances_mm": old("space/mean/array"),
                "origin_mm": old("space/mean/origin"),
                "spacing_mm": old("space/mean/spacing"),
            },
            "modes": old("space/modes"),
            "training_coefficients_mm": old("space/samples"),
            "total_variance": old("space/total_variance"),
            "reference": {
                "centroid_mm": old("space/reference/centroid"),
                "covariance_mm2": old("space/reference/covariance"),
            },
            "alignment": old("space/scaling"),
        },
    }


def _appearance(appearance: Any) -> dict[str, Any]:
    old = partial(lookup, appearance)
    return {
        "preprocessing": {
            "spacing_mm": old("preprocessing/spacing"),
            "window": old("preprocessing/window"),
            "textured": old("preprocessing/textured"),
        },
        "detector": {
            "stencil": {
                "spacing_mm": old("locator/stencil/spacing"),
                "squared_reaches": old("locator/stencil/squared_reaches"),
            },
            "radius_mm": old("locator/radius"),
            "calibrated": old("locator/calibrated"),
            "voters_mm": old("locator/voters"),
            "voting_volume_mm3": old("locator/voting_volume"),
            "networks": old("locator/networks"),
        },
        "segmenter": {
            "network": old("judge/network"),
            "radius_mm": old("judge/radius"),
            "calibrated": old("judge/calibrated"),
        },
        "usual_score": old("support"),
        "organ_levels": old("levels"),
        "organ_spread": old("spread"),
    }
