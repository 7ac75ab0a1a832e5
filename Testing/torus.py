"""The torus experiment of Abhau et al., section 6.1."""

from dataclasses import replace
from unittest.mock import patch

import SimpleITK as sitk

import shapeprior
from shapeprior.appearance.preprocessing import Preprocessing
from shapeprior.geometry.volume import mask_from_field
from shapeprior.priors.balls import prior
from shapeprior.priors.protocol import IntensityProblem
from shapeprior.priors.shapes import genus_of
from shapeprior.progress import SILENT
from shapeprior.synthetic import make_case
from Testing.alterations import black_strip


def torus_model():
    return shapeprior.train_balls([make_case("torus", seed)[1] for seed in range(15)], balls=15)


def struck_torus(seed):
    return black_strip(*make_case("torus", seed))


def fitted_with_beta(model, image, beta):
    """Descends for long, since stopping early regularises too."""
    scan = Preprocessing.untrained(image, 1.0)(image)
    with patch.object(prior, "INTENSITY_SEARCH", replace(prior.INTENSITY_SEARCH, beta=beta, steps=600)):
        fit = model.trained.prior.fit_intensities(IntensityProblem(scan, "region", None, False, None), 0, SILENT)
    return mask_from_field(fit.shape, image)


def genus(mask):
    return genus_of(sitk.GetArrayFromImage(mask) > 0)
