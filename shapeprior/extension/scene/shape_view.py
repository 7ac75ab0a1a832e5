"""The nodes through which a shape space is explored: its surface, its balls and a plot of its variance."""

from typing import Any

import numpy as np
import slicer

from shapeprior.extension.scene import Node, surfaces, views
from shapeprior.extension.worker.exchange import MeshArrays
from shapeprior.model.card import Card

_BALL_COLOUR = (0.35, 0.55, 0.9)
_SERIES_COLOURS = {"Each mode": _BALL_COLOUR, "Cumulative": (0.85, 0.45, 0.15)}


class ShapeView:
    """Takes over the layout until it is closed. Nothing of it is saved with the scene."""

    def __init__(
        self, model: str, card: Card, mean: dict[str, Any], variance_shares: np.ndarray, shrink: float | None
    ) -> None:
        self.model = model
        self.variance_shares = tuple(variance_shares.tolist())
        self.shrink = shrink  # the model's own; None for a level set
        self.surface = surfaces.add_temporary_model(f"{card.name} shape", card.colour)
        self.balls = None if shrink is None else surfaces.add_temporary_model(f"{card.name} balls", _BALL_COLOUR)
        self.set_shape(**mean)
        self.show_balls(True)
        self.chart, *plotted = _add_chart(card.name, 100 * variance_shares)
        self._nodes = [self.surface, self.balls, self.chart, *plotted]
        self._layout_before: int | None = None
        if (layouts := slicer.app.layoutManager()) is not None:
            self._layout_before = layouts.layout
            # Left to itself, the plot would take the 3D view's place.
            layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutConventionalPlotView)
            slicer.modules.plots.logic().ShowChartInLayout(self.chart)
        views.look_at([self.surface])

    @property
    def is_open(self) -> bool:
        return bool(slicer.mrmlScene.IsNodePresent(self.surface))

    def set_shape(self, surface: MeshArrays, balls: np.ndarray | None) -> None:
        surfaces.set_mesh(self.surface, surface)
        if balls is not None:
            surfaces.set_balls(self.balls, balls)

    def show_balls(self, visible: bool) -> None:
        if self.balls is not None and self.is_open:
            self.balls.SetDisplayVisibility(visible)
            self.surface.GetDisplayNode().SetOpacity(0.45 if visible else 1.0)

    def close(self) -> None:
        surfaces.remove_nodes(*self._nodes)
        layouts, before = slicer.app.layoutManager(), self._layout_before
        if before is not None and layouts.layout == slicer.vtkMRMLLayoutNode.SlicerLayoutConventionalPlotView:
            layouts.setLayout(before)
        self._layout_before = None


def _add_chart(organ: str, percent: np.ndarray) -> list[Node]:
    """The chart, and then its table and series."""
    columns = [np.arange(1.0, percent.size + 1), percent, percent.cumsum()]
    nodes: dict[str, Node] = {}
    chart = slicer.util.plot(columns, 0, ["Mode", *_SERIES_COLOURS], f"{organ} variance", show=False, nodes=nodes)
    chart.SetTitle("Variance explained")
    chart.SetXAxisTitle("Mode")
    chart.SetYAxisTitle("% of the total")
    for series, (name, colour) in zip(nodes["series"], _SERIES_COLOURS.items(), strict=True):
        series.SetName(name)  # as the legend shows it
        series.SetColor(*colour)
    added = [chart, nodes["table"], *nodes["series"]]
    for node in added:
        node.SetSaveWithScene(False)
    return added
