"""Plots, and the Matplotlib figure that every picture starts from. It needs no display and no global state."""

from collections.abc import Mapping
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shapeprior.formatting import four_digits

_INK = "#1f5fa8"


def new_figure(width_pixels: int, height_pixels: int, background: str = "white") -> Figure:
    return Figure((width_pixels / 100, height_pixels / 100), dpi=100, facecolor=background)


def png_of(figure: Figure) -> bytes:
    stream = BytesIO()
    figure.savefig(stream, format="png", dpi="figure", facecolor=figure.get_facecolor())
    return stream.getvalue()


def bland_altman_png(truth_ml: np.ndarray, result_ml: np.ndarray, bias: float, limits: tuple[float, float]) -> bytes:
    figure, (axes,) = _charts(1, 640)
    axes.scatter((result_ml + truth_ml) / 2, result_ml - truth_ml, s=18, color=_INK, alpha=0.7)
    axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    for level, name, style in ((bias, "bias", "-"), (limits[0], "−1.96 SD", "--"), (limits[1], "+1.96 SD", "--")):
        axes.axhline(level, color="0.3", linestyle=style, linewidth=1)
        axes.text(1.01, level, f"{name}\n{four_digits(level)}", transform=axes.get_yaxis_transform(), va="center")
    axes.set(xlabel="Mean of result and truth (ml)", ylabel="Result − truth (ml)")
    return png_of(figure)


def mode_curves_png(curves: Mapping[str, dict[int, float]]) -> bytes:
    figure, charts = _charts(len(curves), 360)
    for axes, (title, curve) in zip(charts, curves.items(), strict=True):
        axes.plot(list(curve), list(curve.values()), "o-", color=_INK, markersize=4)
        axes.set(xlabel="Modes", title=title, ylim=(0, 1.1 * max(curve.values()) or 1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return png_of(figure)


def groups_png(values: Mapping[str, np.ndarray], quantity: str) -> bytes:
    """Each group's values as dots, with its mean."""
    figure, (axes,) = _charts(1, 480)
    for place, group in enumerate(values.values()):
        axes.scatter(place + np.linspace(-0.15, 0.15, len(group)), group, s=14, color=_INK, alpha=0.6)
        axes.hlines(group.mean(), place - 0.25, place + 0.25, color="0.2")
    axes.set_xticks(range(len(values)), list(values), parse_math=False)
    axes.set(ylabel=quantity, xlim=(-0.6, len(values) - 0.4))
    return png_of(figure)


def _charts(count: int, width: int) -> tuple[Figure, list[Axes]]:
    figure = new_figure(count * width, 320)
    figure.set_layout_engine("constrained")
    charts = [figure.add_subplot(1, count, number + 1) for number in range(count)]
    for axes in charts:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, charts
