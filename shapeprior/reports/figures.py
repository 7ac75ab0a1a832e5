"""Matplotlib figures that need no display and leave no global state."""

from io import BytesIO

from matplotlib.figure import Figure


def new_figure(width: int, height: int, background: str = "white", layout: str | None = None) -> Figure:
    """A figure of that many pixels."""
    return Figure((width / 100, height / 100), dpi=100, facecolor=background, layout=layout)  # type: ignore[arg-type]


def png_of(figure: Figure) -> bytes:
    stream = BytesIO()
    figure.savefig(stream, format="png", dpi="figure", facecolor=figure.get_facecolor())
    return stream.getvalue()
