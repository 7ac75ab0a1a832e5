import os
from pathlib import Path

import pytest

import shapeprior
from shapeprior.synthetic import make_case


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests, and use stored models")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(scope="session")
def data():
    """The folder of real scans."""
    folder = os.environ.get("SHAPEPRIOR_DATA")
    if not folder:
        pytest.skip("needs real scans: set SHAPEPRIOR_DATA to their folder")
    return Path(folder).resolve()


def _model_file(request, train, kind):
    """Trained now or, in a quick run, as the first release trained it."""
    if request.config.getoption("quick"):
        return Path(__file__).parent / "model" / "formats" / f"1-{kind}.spmodel"
    folder = request.getfixturevalue("tmp_path_factory").mktemp("models")
    images, masks = zip(*(make_case(kind, seed) for seed in range(6)), strict=True)
    path = folder / f"{kind}.spmodel"
    train(masks, images, name=kind, effort=0.15 if kind == "bean" else 0.1).save(path)
    return path


@pytest.fixture(scope="session")
def bean_model(request):
    """A small medial-ball model, trained on the synthetic beans 0 to 5."""
    return _model_file(request, shapeprior.train_balls, "bean")


@pytest.fixture(scope="session")
def lobe_model(request):
    """A small level-set model, trained on the synthetic lobes 0 to 5."""
    return _model_file(request, shapeprior.train_levelset, "lobe")


@pytest.fixture(scope="session", params=["bean", "lobe"])
def kind(request):
    return request.param


@pytest.fixture
def model(kind, request):
    """The ball model of beans, then the level-set model of lobes."""
    return shapeprior.load_model(request.getfixturevalue(f"{kind}_model"))
