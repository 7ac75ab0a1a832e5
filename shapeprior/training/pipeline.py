"""The way from labelled cases to a model: screen them, learn the shape prior, and learn the appearance."""

from collections.abc import Sequence

from shapeprior.datasets.cases import Case
from shapeprior.model.card import Card
from shapeprior.model.trained import TrainedModel
from shapeprior.progress import Reporter
from shapeprior.threads import serial_blas
from shapeprior.training.options import TrainingOptions
from shapeprior.training.priors import LEARNERS
from shapeprior.training.screening import screen
from shapeprior.training.training_set import Pairing, TrainingSet


def train(cases: Sequence[Case], options: TrainingOptions, reporter: Reporter) -> tuple[TrainedModel, list[str]]:
    """Train a model. The same cases and options give the same model, to the byte.

    Parameters
    ----------
    cases : sequence of Case
        From `datasets.cases.find_cases`. Those without an image teach shape alone.
    options : TrainingOptions
    reporter : Reporter

    Returns
    -------
    model : TrainedModel
    notes : list of str
        What was noticed on the way, for the user. They name cases, so they are not part of the model.
    """
    with serial_blas():
        screened = screen(cases, options.paired, reporter.part(0.02, 0.06))
        imaged = [case for case in screened.cases if case.source.has_image]
        scans = TrainingSet.read(imaged, screened.upright, options.seed, reporter.part(0.06, 0.12)) if imaged else None
        learn_prior = LEARNERS[options.method]
        prior, rebuilt_dice, notes = learn_prior(
            screened.shapes, scans, options, reporter.part(0.12, 0.25 if scans else 1)
        )
        appearance, pairing = None, Pairing(possible=False, side=None)
        if scans:
            appearance, pairing = scans.learn_appearance(options.effort, reporter.part(0.25, 1))

    paired = bool(options.side or screened.paired or pairing.possible if options.paired is None else options.paired)
    side = (screened.side or pairing.side or options.side) if paired else None
    one_sided = pairing.side is not None and not screened.paired and not options.paired
    card = Card(str(options.name), options.method, len(rebuilt_dice), len(imaged), paired, side)
    worst = int(rebuilt_dice.argmin())
    summary = (
        f"The shapes are rebuilt with a mean Dice of {rebuilt_dice.mean():.3f}; "
        f"the worst is {screened.shapes[worst].name}, with {rebuilt_dice[worst]:.3f}."
    )
    reporter(1, "Done")
    return TrainedModel(card, prior, appearance, one_sided, rebuilt_dice), [*screened.notes, *notes, summary]
