"""Pictures of surfaces, painted back to front so that they need no display and no OpenGL."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize

from shapeprior.geometry.mesh import Mesh
from shapeprior.reports.charts import new_figure, png_of

# The picture's rightward and upward directions, in LPS.
VIEWS = {
    "from above": ((-1, 0, 0), (0, -1, 0)),
    "from below": ((1, 0, 0), (0, -1, 0)),
    "from the left": ((0, 1, 0), (0, 0, 1)),
    "from the right": ((0, -1, 0), (0, 0, 1)),
    "from the front": ((1, 0, 0), (0, 0, 1)),
    "from behind": ((-1, 0, 0), (0, 0, 1)),
}
PLAIN = (0.87, 0.87, 0.87)

_DIVERGING = colormaps["coolwarm"]
_LIGHT = np.array([-0.3, 0.45, 0.84])  # rightward, upward and towards the viewer
_AMBIENT = 0.4  # the brightness of a face that the light misses
_PANEL_PIXELS = 180
_ROW_PIXELS = _PANEL_PIXELS + 20  # with the titles
_SCALE_PIXELS = 60


@dataclass(frozen=True)
class SurfaceView:
    mesh: Mesh
    view: str
    title: str = ""
    values: np.ndarray | None = None  # per vertex; NaN is left plain


def broadest_views(mesh: Mesh) -> list[str]:
    """The two views, along different axes, that show most of the surface."""
    shown = mesh.areas @ np.abs(mesh.normals)
    return [("from the left", "from the front", "from above")[axis] for axis in np.argsort(-shown)[:2]]


def colours_of(values: np.ndarray, limit: float) -> np.ndarray:
    """RGB from 0 to 1: blue at -limit, red at +limit."""
    return np.where(np.isnan(values)[:, None], PLAIN, _DIVERGING(0.5 + values / (2 * limit))[:, :3])


def surfaces_png(rows: Sequence[Sequence[SurfaceView]], legend: str = "") -> bytes:
    """A grid of surfaces, all at one scale of length and one of colour."""
    panels = [panel for row in rows for panel in row]
    values = np.concatenate([np.zeros(1), *(panel.values for panel in panels if panel.values is not None)])
    limit = float(np.nanmax(np.abs(values))) or 1.0
    reach = 1.08 * max(np.abs(panel.mesh.points).max() for panel in panels)

    columns = max(map(len, rows))
    height = len(rows) * _ROW_PIXELS + (_SCALE_PIXELS if legend else 0)
    figure = new_figure(columns * _PANEL_PIXELS, height)
    for row_number, row in enumerate(rows, 1):
        bottom = 1 - row_number * _ROW_PIXELS / height
        for column, panel in enumerate(row):
            axes = figure.add_axes((column / columns, bottom, 1 / columns, _PANEL_PIXELS / height))
            _paint(axes, panel, limit)
            axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
            axes.set_axis_off()
            axes.set_title(panel.title, size=9, pad=2)
    if legend:
        scale = figure.add_axes((0.3, 42 / height, 0.4, 10 / height))
        figure.colorbar(ScalarMappable(Normalize(-limit, limit), _DIVERGING), scale, orientation="horizontal")
        scale.set_xlabel(legend, size=9)
        scale.tick_params(labelsize=8)
    return png_of(figure)


def _paint(axes: Axes, panel: SurfaceView, limit: float) -> None:
    right, up = VIEWS[panel.view]
    camera = np.array([right, up, np.cross(right, up)]).T
    mesh = panel.mesh
    values = np.full(len(mesh.points), np.nan) if panel.values is None else panel.values
    lit = colours_of(values, limit) * (_AMBIENT + (1 - _AMBIENT) * (mesh.normals @ camera @ _LIGHT).clip(0, 1))[:, None]

    corners = (mesh.points @ camera)[mesh.triangles]
    facing = np.flatnonzero(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2] > 0)
    order = facing[np.argsort(corners[facing, :, 2].sum(axis=1))]
    colours = lit[mesh.triangles[order]].mean(axis=1)
    axes.add_collection(PolyCollection(corners[order, :, :2], facecolors=colours, linewidths=0, antialiaseds=False))
