"""ANTs joint label fusion: SyN at its defaults, then the fusion with the radii of its documented example."""

import tempfile
from pathlib import Path

import ants
import numpy as np
import SimpleITK as sitk


def fuse(atlases, image):
    target, warped, labels = _normalised(image), [], []
    with tempfile.TemporaryDirectory() as folder:
        for number, (atlas, truth) in enumerate(atlases):
            prefix = str(Path(folder, f"atlas{number}_"))
            found = ants.registration(target, _normalised(atlas), "SyN", outprefix=prefix)
            warped.append(found["warpedmovout"])
            labels.append(ants.apply_transforms(target, _to_ants(truth), found["fwdtransforms"], "genericLabel"))
        votes = np.mean([label.numpy() for label in labels], axis=0)
        # Fusing only where the atlases disagree saves most of the fusion's time.
        disputed = target.new_image_like(((votes > 0) & (votes < 1)).astype(np.float32))
        # Label 0 gets no vote, so the background is 1 and the organ 2.
        labels = [label + 1 for label in labels]
        fused = ants.joint_label_fusion(
            target, disputed, warped, label_list=labels, rad=2, r_search=2, output_prefix=str(Path(folder, "fused_"))
        )
    mask = sitk.GetImageFromArray(((fused["segmentation"].numpy() == 2) | (votes == 1)).T.astype(np.uint8))
    mask.CopyInformation(image)
    return mask


def _normalised(image):
    return ants.iMath(_to_ants(image), "TruncateIntensity", 0.005, 0.995).iMath("Normalize")


def _to_ants(image):
    voxels = sitk.GetArrayFromImage(image).T.astype(np.float32)
    return ants.from_numpy(voxels, image.GetOrigin(), image.GetSpacing(), np.reshape(image.GetDirection(), (3, 3)))
