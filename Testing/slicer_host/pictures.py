"""Draws the manual's pictures by going through its tutorials: python -m Testing.slicer_host.pictures"""

import os
from pathlib import Path

import SimpleITK as sitk
import slicer
from PySide6 import QtCore

from shapeprior.extension.scene.volumes import read_scan
from shapeprior.extension.worker.conversion import to_scan
from shapeprior.reports.overlays import overlay_png
from Testing.slicer_host import application, nodes, user

FOLDER = application.CHECKOUT / "Resources" / "Screenshots"


def grab(app, panel, name, *sections):
    """The panel with only these sections open, from the first of them to the last."""
    for section in panel.sections:
        section.box.collapsed = section not in sections
    widget = panel.parent.real
    app.run_for(0.4)
    top, bottom = sections[0].box.real.geometry().top(), sections[-1].box.real.geometry().bottom()
    widget.grab(QtCore.QRect(0, top - 4, widget.width(), bottom - top + 8)).save(str(FOLDER / f"{name}.png"))
    for section in panel.sections:
        section.box.collapsed = False


def train_and_apply(app, module, organ):
    slicer.mrmlScene.Clear(0)
    panel = app.open_panel(module)
    samples = panel.logic.load_samples()
    app.open_panel(module)
    panel.train.box.collapsed = panel.score.box.collapsed = False
    user.press(panel.train.all_button)
    panel.train.name.text, panel.train.effort.value = organ, 0.25
    panel.train.path.currentPath = f"{organ}.spmodel"
    user.run(panel.train.learn)
    user.choose_model(panel, Path(f"{organ}.spmodel"))  # so that no picture shows this computer's folders
    user.run(panel.segment.apply)
    panel.score.reference.setCurrentNode(samples.reference)
    print(f"{organ}: Dice {user.run(panel.score.measure)['dice']:.3f}")
    return panel, samples


def draw_outline(name, result, volume):
    image = to_scan(read_scan(volume).voxels)
    mask = sitk.GetImageFromArray(nodes.segment_array(result, volume).astype("uint8"))
    mask.CopyInformation(image)
    (FOLDER / f"{name}.png").write_bytes(overlay_png(image, mask))


def main():
    app = application.start()
    app.load_extension()
    os.chdir(app.home)

    panel, samples = train_and_apply(app, "LiverLevelSet", "lobe")
    grab(app, panel, "liver-segment", panel.segment, panel.result, panel.correct)
    grab(app, panel, "liver-export", panel.export, panel.score)
    draw_outline("liver-result", panel.state.result, samples.scan)

    panel, _ = train_and_apply(app, "MedialBallShapeSpace", "bean")
    grab(app, panel, "balls-train", panel.train)
    user.run(panel.explore.open)
    panel.explore.modes[0].value = 1.5
    grab(app, panel, "balls-explore", panel.explore)
    grab(app, panel, "balls-study", panel.batch, panel.validate)


if __name__ == "__main__":
    main()
