"""The Slicer module for large, variable organs: a level set under a shape prior."""

import sys
from pathlib import Path

from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# Installed, the package lies beside this file. In a checkout it is one level up.
_HERE = Path(__file__).resolve().parent
if not (_HERE / "shapeprior").is_dir() and str(_HERE.parent) not in sys.path:
    sys.path.insert(0, str(_HERE.parent))

from shapeprior.extension import logic, module, selftest  # noqa: E402
from shapeprior.extension.panels import widget  # noqa: E402


class LiverLevelSet(ScriptedLoadableModule):
    def __init__(self, parent: object) -> None:
        super().__init__(parent)
        module.describe(
            self,
            title="Liver Level Set",
            help_text=(
                "Segments the liver in CT: choose the volume and press Apply. "
                "Train learns any other large organ from about twenty labelled scans."
            ),
            acknowledgement="The method follows Platero et al., on level sets with affine moment alignment.",
            sample_kind=LiverLevelSetLogic.sample_kind,
        )


class LiverLevelSetLogic(logic.ShapePriorLogic):
    method = "levelset"
    default_model = "liver"
    sample_kind = "lobe"


class LiverLevelSetWidget(widget.ShapePriorWidget):
    logic_class = LiverLevelSetLogic


class LiverLevelSetTest(selftest.ShapePriorTest):
    logic_class = LiverLevelSetLogic
