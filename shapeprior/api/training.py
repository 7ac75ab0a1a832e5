"""The public functions that train a model."""

from typing import Any

from shapeprior.api.model import Model
from shapeprior.datasets.cases import find_cases
from shapeprior.io.labels import Label
from shapeprior.progress import Progress, Reporter
from shapeprior.training.options import TrainingOptions
from shapeprior.training.pipeline import train


def train_balls(
    labels: Any,
    images: Any = None,
    label: Label = None,
    balls: int | None = None,
    *,
    name: str = "organ",
    side: str | None = None,
    paired: bool | None = None,
    effort: float = 1.0,
    seed: int = 0,
    progress: Progress | None = None,
) -> Model:
    """Train a medial-ball model, which suits small, elongated or holed structures.

    Parameters
    ----------
    labels : folder, or list of paths, SimpleITK.Image or vtkPolyData
        At least three label maps or meshes.
    images : folder, or list of paths, SimpleITK.Image or None, optional
        Their scans. Paths pair with labels by name, and other lists by position. A label without an image still
        teaches shape.
    label : int, str or list of them, optional
        The values or segment names that make up the organ. By default, all but 0.
    balls : int, optional
        How many balls hold a shape, from 4 to 300. By default, as many as rebuild the shapes well.
    name : str
        The organ's name in segments and reports.
    side : {"left", "right"}, optional
        The side of a paired organ that most labels show, where the scans cannot tell.
    paired : bool, optional
        Whether the organ has a mirror image that the model is to find too. By default this is read from the scans.
    effort : float
        Scales the time spent on learning appearance.
    seed : int
        The same cases and seed give the same model.
    progress : callable, optional
        Takes an `Update`. An exception raised in it cancels the work.

    Returns
    -------
    Model
        Its `notes` tell what was noticed on the way.

    Raises
    ------
    InputError
        If a case or an argument cannot be used. The message names it.
    """
    options = TrainingOptions("balls", balls=balls, name=name, side=side, paired=paired, effort=effort, seed=seed)
    return train_model(labels, images, label, options, progress)


def train_levelset(
    labels: Any,
    images: Any = None,
    label: Label = None,
    modes: int = 10,
    *,
    name: str = "organ",
    side: str | None = None,
    paired: bool | None = None,
    effort: float = 1.0,
    seed: int = 0,
    progress: Progress | None = None,
) -> Model:
    """Train a level-set model, which suits large, variable organs.

    Parameters
    ----------
    labels, images, label, name, side, paired, effort, seed, progress
        As for `train_balls`.
    modes : int
        How many principal components of the distance maps are kept, from 1 to 100.

    Returns
    -------
    Model
        Its `notes` tell what was noticed on the way.
    """
    options = TrainingOptions("levelset", modes=modes, name=name, side=side, paired=paired, effort=effort, seed=seed)
    return train_model(labels, images, label, options, progress)


def train_model(labels: Any, images: Any, label: Label, options: TrainingOptions, progress: Progress | None) -> Model:
    """Train with the method that the options name."""
    reporter = Reporter(progress)
    reporter(0, "Reading the labels")
    found = find_cases(labels, images, label)
    trained, notes = train(found.cases, options, reporter)
    return Model(trained, (*found.notes, *notes))
