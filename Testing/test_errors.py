import pickle

from shapeprior.cli.terminal import as_option
from shapeprior.errors import InputError, Parameter


def test_each_interface_words_the_parameter_and_leaves_the_rest():
    error = InputError("--keep-size {0}.nii exists. Use ", Parameter("keep_size", True), ".")
    error = pickle.loads(pickle.dumps(error))  # as it returns from a worker process
    assert error.parameter == "keep_size"
    assert str(error) == "--keep-size {0}.nii exists. Use `keep_size=True`."
    assert error.worded(as_option) == "--keep-size {0}.nii exists. Use --keep-size."
