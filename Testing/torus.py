"""The torus experiment of Abhau et al., section 6.1."""

from dataclasses import replace

import SimpleITK as sitk

import shapeprior
from shapeprior.appearance.preprocessing import Preprocessing
from shapeprior.geometry.conversion import mask_from_field
from shapeprior.priors.balls.prior import PAPER
from shapeprior.priors.balls.target import count_holes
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
    outline = model.trained.prior.outline_by_paper(
        scan, None, None, "region", 0, SILENT, replace(PAPER, beta=beta, steps=600)
    )
    return mask_from_field(outline.shape, image)


def holes(mask):
    return count_holes(sitk.GetArrayFromImage(mask) > 0)
