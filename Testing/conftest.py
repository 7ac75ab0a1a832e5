import os
from pathlib import Path

import pytest

import shapeprior
from shapeprior.synthetic import make_case


@pytest.fixture(scope="session")
def data():
    """The folder of real scans."""
    folder = os.environ.get("SHAPEPRIOR_DATA")
    if not folder:
        pytest.skip("needs real scans: set SHAPEPRIOR_DATA to their folder")
    return Path(folder).resolve()


def _trained(train, kind, folder):
    images, masks = zip(*(make_case(kind, seed) for seed in range(6)), strict=True)
    path = folder / f"{kind}.spmodel"
    train(masks, images, name=kind, effort=0.15 if kind == "bean" else 0.1).save(path)
    return path


@pytest.fixture(scope="session")
def bean_model(tmp_path_factory):
    """A small medial-ball model, trained on the synthetic beans 0 to 5."""
    return _trained(shapeprior.train_balls, "bean", tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def lobe_model(tmp_path_factory):
    """A small level-set model, trained on the synthetic lobes 0 to 5."""
    return _trained(shapeprior.train_levelset, "lobe", tmp_path_factory.mktemp("models"))
