"""The Slicer module for small, elongated or holed structures: a shape space of medial balls."""

import sys
from pathlib import Path

from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# Installed, the package lies beside this file. In a checkout it is one level up.
_HERE = Path(__file__).resolve().parent
if not (_HERE / "shapeprior").is_dir() and str(_HERE.parent) not in sys.path:
    sys.path.insert(0, str(_HERE.parent))

from shapeprior.extension import logic, module, selftest  # noqa: E402
from shapeprior.extension.panels import widget  # noqa: E402


class MedialBallShapeSpace(ScriptedLoadableModule):
    def __init__(self, parent: object) -> None:
        super().__init__(parent)
        module.describe(
            self,
            title="Medial Ball Shape Space",
            help_text=(
                "Segments the hippocampus in T1 MRI: choose the volume and press Apply. "
                "Train learns any other small structure from about twenty labelled scans."
            ),
            acknowledgement="The method follows Abhau et al. (2013), on shape spaces of medial balls.",
            sample_kind=MedialBallShapeSpaceLogic.sample_kind,
        )


class MedialBallShapeSpaceLogic(logic.ShapePriorLogic):
    method = "balls"
    default_model = "hippocampus"
    sample_kind = "bean"


class MedialBallShapeSpaceWidget(widget.ShapePriorWidget):
    logic_class = MedialBallShapeSpaceLogic


class MedialBallShapeSpaceTest(selftest.ShapePriorTest):
    logic_class = MedialBallShapeSpaceLogic
