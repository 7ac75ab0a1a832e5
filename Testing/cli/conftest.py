import pytest

from shapeprior.cli.main import main
from Testing.helpers import write_cases


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command line in a new folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def beans(tmp_path_factory):
    """The folders of images and of labels."""
    return write_cases(tmp_path_factory.mktemp("beans"), 6)


@pytest.fixture
def scan(beans):
    return beans[0] / "case_0.nii.gz"


@pytest.fixture
def truth(beans):
    return beans[1] / "case_0.nii.gz"
