"""The nodes through which a shape space is explored: its surface, its balls and a plot of its variance."""

import numpy as np
import slicer

from shapeprior.extension.scene import Node, surfaces, views
from shapeprior.extension.worker.exchange import MeshArrays
from shapeprior.model.card import Card

_BALL_COLOUR = (0.35, 0.55, 0.9)


class ShapeView:
    """Takes over the layout until it is closed. Nothing of it is saved with the scene."""

    def __init__(self, model: str, card: Card, variance_shares: np.ndarray, shrink: float | None) -> None:
        self.model = model
        self.variance_shares = tuple(variance_shares.tolist())
        self.shrink = shrink  # the model's own; None for a level set
        self.surface = surfaces.add_temporary_model(f"{card.name} shape", card.colour)
        self.balls = None if shrink is None else surfaces.add_temporary_model(f"{card.name} balls", _BALL_COLOUR)
        self._nodes = [self.surface] if self.balls is None else [self.surface, self.balls]
        self.chart = self._add_chart(card.name)
        self._layout_before: int | None = None
        self.show_balls(True)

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

    def bring_forward(self) -> None:
        layouts = slicer.app.layoutManager()
        if layouts is not None:
            self._layout_before = layouts.layout
            # Left to itself, the plot would take the 3D view's place.
            layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutConventionalPlotView)
            slicer.modules.plots.logic().ShowChartInLayout(self.chart)
        views.look_at([self.surface])

    def close(self) -> None:
        for node in self._nodes:
            if slicer.mrmlScene.IsNodePresent(node):
                slicer.mrmlScene.RemoveNode(node)
        layouts, before = slicer.app.layoutManager(), self._layout_before
        if before is not None and layouts.layout == slicer.vtkMRMLLayoutNode.SlicerLayoutConventionalPlotView:
            layouts.setLayout(before)
        self._layout_before = None

    def _add_chart(self, organ: str) -> Node:
        percent = 100 * np.array(self.variance_shares)
        table = self._add("vtkMRMLTableNode", f"{organ} variance")
        columns = [np.arange(1.0, percent.size + 1), percent, percent.cumsum()]
        slicer.util.updateTableFromArray(table, columns, ["Mode", "Each mode", "Cumulative"])
        chart = self._add("vtkMRMLPlotChartNode", f"{organ} variance chart")
        chart.SetTitle("Variance explained")
        chart.SetXAxisTitle("Mode")
        chart.SetYAxisTitle("% of the total")
        for column, colour in (("Each mode", _BALL_COLOUR), ("Cumulative", (0.85, 0.45, 0.15))):
            series = self._add("vtkMRMLPlotSeriesNode", column)
            series.SetPlotType(series.PlotTypeScatter)
            series.SetAndObserveTableNodeID(table.GetID())
            series.SetXColumnName("Mode")
            series.SetYColumnName(column)
            series.SetColor(*colour)
            chart.AddAndObservePlotSeriesNodeID(series.GetID())
        return chart

    def _add(self, class_name: str, name: str) -> Node:
        node = slicer.mrmlScene.AddNewNodeByClass(class_name, name)
        node.SetSaveWithScene(False)
        self._nodes.append(node)
        return node
