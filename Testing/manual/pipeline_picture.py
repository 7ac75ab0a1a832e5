"""Draws the manual's picture of the pipeline, from a real scan: python -m Testing.manual.pipeline_picture"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import shapeprior
from shapeprior.geometry.volume import to_working_grid
from shapeprior.progress import SILENT
from Testing.benchmarks.trained import scan

PICTURE = Path(__file__).parents[2] / "Resources" / "pipeline.png"
CASE = "btcv10"  # the bundled liver was not trained on it


def draw():
    model, (image, labels) = shapeprior.load_model("liver"), scan("abdomen", CASE)
    result = model.segment(image)
    (organ,) = result._basis.organs
    prepared, centre = organ.candidate.scan, organ.candidate.centre
    rough = model.trained.appearance.detector.rough_evidence(prepared, centre)
    fit = model.trained.prior.fit_evidence(organ.evidence, 0, SILENT)

    grid = to_working_grid(image, 1.0)
    grid = grid.crop(centre - [120, 135, 0], centre + [240, 150, 0])

    def section(volume, fill=None):
        return volume.resample_to(grid, fill=fill).array[:, :, 0].T

    steps = (
        ("1. Read", "any format, in LPS mm"),
        ("2. Preprocess", "cubic voxels, windowed"),
        ("3. Detect", "voxels vote for the centre"),
        ("4. Evidence", "the U-Net's log-odds"),
        ("5. Fit the prior", "a shape of the shape space"),
        ("6. Check and draw", "the refined mask; dashed, the expert's"),
    )
    figure = Figure((10.5, 6.5), layout="constrained")
    panels = figure.subplots(2, 3).ravel()
    for number, (axes, (title, text)) in enumerate(zip(panels, steps, strict=True)):
        axes.imshow(section(prepared.values if number else grid), cmap="gray")
        axes.set_title(f"{title}\n{text}", loc="left", size=11)
        axes.set_axis_off()
    for axes, log_odds in ((panels[2], rough), (panels[3], organ.evidence.log_odds)):
        chance = 1 / (1 + np.exp(-section(log_odds, fill=-8.0)))
        axes.imshow(chance, cmap="Oranges", alpha=0.75 * chance, vmin=0, vmax=1.6)
    panels[2].plot(*grid.index(centre)[:2], "+", color="black", markersize=14, markeredgewidth=2)
    panels[4].contour(section(fit.shape), [0], colors="#ffb000")
    panels[5].contour(section(to_working_grid(result.mask, 1.0)), [0.5], colors="#ffb000")
    panels[5].contour(section(to_working_grid(labels == 6, 1.0)), [0.5], colors="#00c8ff", linestyles="dashed")
    figure.savefig(PICTURE, dpi=90)


if __name__ == "__main__":
    draw()
