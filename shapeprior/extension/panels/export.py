"""Export: the mask, the surface and a report."""

from shapeprior.extension.jobs.exporting import planned_paths
from shapeprior.extension.jobs.job import Job
from shapeprior.extension.panels import controls
from shapeprior.extension.panels.section import Section
from shapeprior.io.formats import MASK_OUTPUTS, SURFACE_OUTPUTS


class ExportSection(Section):
    title = "Export"

    def build(self) -> None:
        self.folder = self.add("Folder", controls.folder_picker(), "Where the files go.", saved_as="ExportFolder")
        self.mask_format = self.add(
            "Mask",
            controls.choice(sorted(MASK_OUTPUTS, key=lambda end: end != ".seg.nrrd")),
            "The mask has the scan's grid. A .seg.nrrd also keeps its name, colour and terminology.",
            saved_as="MaskFormat",
        )
        self.surface_format = self.add(
            "Surface",
            controls.choice(SURFACE_OUTPUTS),
            "The surface is closed, in LPS millimetres.",
            saved_as="SurfaceFormat",
        )
        self.save = self.add_action(
            "Export",
            "Save each segment's mask, surface and one-page report, with your edits.",
            obstacle=lambda: (
                self.state.result_obstacle or ("" if controls.path_in(self.folder) else "Choose a folder.")
            ),
            start=self._start,
            finish=lambda paths: f"Saved {', '.join(path.name for path in paths)}.",
        )

    def _start(self) -> Job | None:
        result, folder = self.state.result, controls.path_in(self.folder)
        formats = {"mask_format": self.mask_format.currentText, "surface_format": self.surface_format.currentText}
        paths = [path for three in planned_paths(result, folder, **formats).values() for path in three]
        return (
            self.logic.export(result, folder, overwrite=True, **formats) if controls.confirm_replacing(paths) else None
        )
