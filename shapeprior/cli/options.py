"""The options that several commands share."""

from argparse import ArgumentParser

from shapeprior.model.card import METHOD_TITLES


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file, or a bundled model: hippocampus or liver")


def add_output(parser: ArgumentParser, metavar: str, meaning: str, default: str | None = None) -> None:
    parser.add_argument("-o", "--out", metavar=metavar, required=default is None, default=default, help=meaning)
    parser.add_argument("--overwrite", action="store_true", help="replace existing outputs; never an input")


def add_label(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--label",
        metavar="N",
        nargs="+",
        action="extend",
        type=lambda text: int(text) if text.removeprefix("-").isdecimal() else text,
        help="the values or segment names that make up the organ (default: all but 0)",
    )


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="for random choices (default: 0)")


def add_workers(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs", metavar="N", type=int, default=1, help="processes to use, or -1 for one per core")
    parser.add_argument("--dask", metavar="ADDRESS", help="run on the Dask cluster whose scheduler is at ADDRESS")


def add_fit(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--energy",
        choices=["region", "edge", "learned"],
        help="the evidence to fit to (default: learned, if the model was trained with images)",
    )
    parser.add_argument(
        "--no-refine", dest="refine", action="store_false", help="return the fitted shape of the shape space itself"
    )


def add_training(parser: ArgumentParser) -> None:
    parser.add_argument(
        "method",
        choices=list(METHOD_TITLES),
        help="balls for small, elongated or holed structures; levelset for large, variable organs",
    )
    parser.add_argument("labels", metavar="LABELS", help="a folder of label maps or meshes")
    parser.add_argument("--images", metavar="DIR", help="their scans, paired by file name")
    add_label(parser)
    parser.add_argument("--balls", metavar="K", type=int, help="number of balls (default: from the shapes)")
    parser.add_argument("--modes", metavar="K", type=int, help="the level set's modes (default: 10)")
    parser.add_argument("--name", default="organ", help="the organ's name, for segments and reports")
    parser.add_argument("--side", choices=["left", "right"], help="the side that the labels show")
    parser.add_argument("--paired", action="store_true", default=None, help="the organ has a mirror image")
    parser.add_argument("--effort", metavar="X", type=float, default=1.0, help="scales the training time (default: 1)")
    add_seed(parser)
