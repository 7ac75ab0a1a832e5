"""Trains models."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from shapeprior.balls import learning as balls_learning
from shapeprior.balls.prior import BallPrior
from shapeprior.errors import InputError, NotFoundError
from shapeprior.imaging.cases import find_cases
from shapeprior.imaging.labels import Label
from shapeprior.levelset import learning as levelset_learning
from shapeprior.levelset.prior import LevelSetPrior
from shapeprior.models.appearance_training import Pairing, Scans
from shapeprior.models.card import Card
from shapeprior.models.model import Model
from shapeprior.models.screening import Screened, screen
from shapeprior.progress import Progress, Reporter
from shapeprior.threads import serial_blas

_Learned = tuple[BallPrior | LevelSetPrior, np.ndarray, list[str]]  # the prior, each shape's Dice, notes


@dataclass(frozen=True)
class _Options:
    name: str
    side: str | None
    paired: bool | None
    effort: float
    seed: int

    def __post_init__(self) -> None:
        if self.side not in (None, "left", "right"):
            raise InputError(f"The side of the training shapes must be left or right, not {self.side!r}.")
        if not isinstance(self.effort, Real) or not 0 < self.effort <= 100:
            raise InputError(f"The effort must be above 0 and at most 100, not {self.effort!r}.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"The seed must be a whole number, 0 or more, not {self.seed!r}.")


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
    """A medial-ball model, for small, elongated or holed structures.

    labels, images: folders, or lists of paths, images or surfaces. Labels without an image still teach shape.
    label: the value or values, or the segment's name, that mark the organ.
    balls: how many balls hold a shape; by default, as many as rebuild the shapes well.
    side: which side of a paired organ most labels show, if the scans cannot tell.
    paired: whether the organ has a mirror twin; by default this is read from the scans.
    effort: scales the time spent on learning appearance.

    `model.notes` tells what was noticed on the way.
    """
    if balls is not None and not (isinstance(balls, Integral) and 4 <= balls <= 300):
        raise InputError(f"The number of balls must be between 4 and 300, not {balls!r}.")

    def learn(screened: Screened, scans: Scans | None, report: Reporter) -> _Learned:
        return balls_learning.learn_prior(screened.shapes, balls, report)

    return _train("balls", learn, (labels, images, label), _Options(name, side, paired, effort, seed), progress)


def train_levelset(
    labels: Any,
    images: Any = None,
    label: Label = None,
    *,
    modes: int = 10,
    name: str = "organ",
    side: str | None = None,
    paired: bool | None = None,
    effort: float = 1.0,
    seed: int = 0,
    progress: Progress | None = None,
) -> Model:
    """A level-set model with `modes` principal components, for large, variable organs. See `train_balls`."""
    if not isinstance(modes, Integral) or not 1 <= modes <= 100:
        raise InputError(f"The number of modes must be between 1 and 100, not {modes!r}.")

    def learn(screened: Screened, scans: Scans | None, report: Reporter) -> _Learned:
        report(0, "Aligning the shapes")
        aligned = levelset_learning.align_shapes(screened.shapes)
        prior, rebuilt = levelset_learning.learn_prior(aligned, modes)
        trials = _trials(prior, screened, scans, max(1, round(8 * effort)), report.part(0.1, 0.3)) if scans else []
        if trials:
            prior = replace(
                prior, weights=levelset_learning.choose_weights(aligned, modes, trials, report.part(0.3, 1))
            )
        return prior, rebuilt, [f"The shapes were aligned by their moments ({aligned.scaling})."]

    return _train("levelset", learn, (labels, images, label), _Options(name, side, paired, effort, seed), progress)


def _train(
    method: str,
    learn: Callable[[Screened, Scans | None, Reporter], _Learned],
    sources: tuple[Any, Any, Label],
    options: _Options,
    progress: Progress | None,
) -> Model:
    report = Reporter(progress)
    report(0, "Reading the labels")
    cases = find_cases(*sources)
    with serial_blas():
        screened = screen(cases.cases, options.paired, report.part(0.02, 0.06))
        imaged = [specimen for specimen in screened.specimens if specimen.case.has_image]
        scans = Scans.read(imaged, screened.upright, options.seed, report.part(0.06, 0.12)) if imaged else None
        prior, rebuilt, notes = learn(screened, scans, report.part(0.12, 0.25 if scans else 1))
        appearance, pairing = (
            scans.learn(options.effort, report.part(0.25, 1)) if scans else (None, Pairing(False, None))
        )

    paired = bool(options.side or screened.paired or pairing.possible) if options.paired is None else options.paired
    side = screened.side or pairing.side or options.side
    card = Card(str(options.name), method, len(rebuilt), len(imaged), bool(paired), side if paired else None)
    worst = int(rebuilt.argmin())
    notes.append(
        f"The shapes are rebuilt with a mean Dice of {rebuilt.mean():.3f}; "
        f"the worst is {screened.shapes[worst].name}, with {rebuilt[worst]:.3f}."
    )
    one_sided = pairing.side is not None and not screened.paired and not options.paired
    report(1, "Done")
    return Model(card, prior, appearance, one_sided, rebuilt, (*cases.notes, *screened.notes, *notes))


def _trials(
    prior: LevelSetPrior, screened: Screened, scans: Scans, count: int, report: Reporter
) -> list[levelset_learning.Trial]:
    numbers = {id(shape): number for number, shape in enumerate(screened.shapes)}
    trials = []
    for done, witness in enumerate(scans.witnesses[:count]):
        specimen, labelled = witness.specimen, witness.detail
        report(done / count, "Choosing the weights")
        try:
            problem = prior.paper_problem(labelled.scan, scans.levels, labelled.centre)
        except NotFoundError:
            continue  # the paper's first guess fails on this scan whatever the weights
        trials.append(levelset_learning.Trial(numbers.get(id(specimen.shape)), problem, labelled.organ))
    return trials
