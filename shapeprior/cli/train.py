"""Learn a model from labelled scans."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields

from shapeprior.cli import options
from shapeprior.cli.terminal import Status, progress_bar, warn


def add_arguments(parser: ArgumentParser) -> None:
    options.add_training(parser)
    options.add_output(parser, "MODEL", "the model file to write, such as mine.spmodel")


def run(arguments: Namespace) -> Status:
    from shapeprior.api.training import train_model
    from shapeprior.datasets.cases import find_cases
    from shapeprior.datasets.cohort import sources_of
    from shapeprior.io.writing import check_output
    from shapeprior.training.options import TrainingOptions

    training = TrainingOptions(**{field.name: getattr(arguments, field.name) for field in fields(TrainingOptions)})
    found = find_cases(arguments.labels, arguments.images, arguments.label)
    check_output(arguments.out, overwrite=arguments.overwrite, inputs=sources_of(found.cases))
    for note in found.notes:
        warn(note)

    with progress_bar() as progress:
        model = train_model(found.cases, None, None, training, progress)
    model.save(arguments.out, overwrite=arguments.overwrite)
    for note in model.notes:
        print(note)
    print(f"Wrote {arguments.out}, trained on {model.card.shapes} shapes and {model.card.scans} scans.")
    return Status.DONE
