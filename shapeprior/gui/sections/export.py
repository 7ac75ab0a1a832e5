"""Export: the mask, the surface and a report."""

from pathlib import Path

from shapeprior.gui import controls
from shapeprior.gui.exporting import planned_paths
from shapeprior.gui.jobs import Job
from shapeprior.gui.sections.section import Section
from shapeprior.io.formats import MASK_OUTPUTS, SURFACE_OUTPUTS


class ExportSection(Section):
    title = "Export"

    def build(self) -> None:
        self.folder = self.add("Folder", controls.folder_picker(), "Where the files go.", saved_as="ExportFolder")
        tooltip = "The mask has the scan's grid. A .seg.nrrd also keeps its name, colour and terminology."
        masks = controls.choice(sorted(MASK_OUTPUTS, key=lambda end: end != ".seg.nrrd"))
        self.mask_format = self.add("Mask", masks, tooltip, saved_as="MaskFormat")
        tooltip = "The surface is closed, in LPS millimetres."
        self.surface_format = self.add("Surface", controls.choice(SURFACE_OUTPUTS), tooltip, saved_as="SurfaceFormat")
        tooltip = "Save each segment's mask, surface and one-page report, with your edits."
        self.save = self.add_action("Export", tooltip, obstacle=self._obstacle, start=self._start, finish=self._finish)

    def _obstacle(self) -> str:
        return self.panel.result.obstacle or ("" if controls.path_in(self.folder) else "Choose a folder.")

    def _start(self) -> Job | None:
        result, folder = self.panel.result.node, controls.path_in(self.folder)
        assert folder is not None
        formats = {"mask_format": self.mask_format.currentText, "surface_format": self.surface_format.currentText}
        paths = [path for three in planned_paths(result, folder, **formats).values() for path in three]
        return (
            self.logic.export(result, folder, overwrite=True, **formats) if controls.confirm_replacing(paths) else None
        )

    def _finish(self, paths: list[Path]) -> str:
        return f"Saved {', '.join(path.name for path in paths)}."
