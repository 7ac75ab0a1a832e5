import pytest

import shapeprior


@pytest.fixture(scope="session", params=["bean", "lobe"])
def kind(request):
    return request.param


@pytest.fixture
def model(kind, request):
    """The ball model of beans, then the level-set model of lobes."""
    return shapeprior.load_model(request.getfixturevalue(f"{kind}_model"))
