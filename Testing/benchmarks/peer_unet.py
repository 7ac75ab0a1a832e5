"""A small residual 3D U-Net from MONAI, trained against the clock.

It uses our resampling, so that both sides pay the same for it, and keeps its largest piece.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from monai import transforms
from monai.losses import DiceCELoss
from monai.networks.nets import UNet
from monai.utils import set_determinism

from shapeprior.geometry.distances import as_one_solid
from shapeprior.geometry.volume import mask_from_field, to_working_grid

STRIDES = (2, 2, 2)
LEARNING_RATE = 5e-3  # at its peak; it rises for the first twentieth of the time, then falls to zero


@dataclass(frozen=True)
class Recipe:
    spacing: float
    patch: tuple[int, int, int]
    normalise: Callable


RECIPES = {
    "hippocampus": Recipe(1.0, (32, 48, 32), lambda values: (values - values.mean()) / values.std()),
    "liver": Recipe(3.0, (64, 64, 48), lambda values: (np.clip(values, -40, 160) + 40) / 100),
}


def train(recipe, cases, seconds):
    """The network and its number of steps. Reading the scans counts towards the time, as it does for ours."""
    end = time.perf_counter() + seconds
    set_determinism(0)
    rng, examples = np.random.default_rng(0), [_example(recipe, *case) for case in cases]
    network = UNet(3, 1, 1, channels=(16, 32, 64, 128), strides=STRIDES, num_res_units=2, norm="batch")
    network = network.to(memory_format=torch.channels_last_3d)
    optimiser, loss = torch.optim.AdamW(network.parameters()), DiceCELoss(sigmoid=True, batch=True)
    steps, start = 0, time.perf_counter()
    while (now := time.perf_counter()) < end:
        done = (now - start) / (end - start)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(20 * done, 1 - done)
        batch = torch.stack([_patch(recipe, examples[n], rng) for n in rng.integers(len(examples), size=2)])
        optimiser.zero_grad()
        loss(network(batch[:, :1]), batch[:, 1:]).backward()
        optimiser.step()
        steps += 1
    return network.eval(), steps


def segment(recipe, network, image):
    volume = _working(recipe, image)
    padded = np.pad(volume.array, [(0, -count % np.prod(STRIDES)) for count in volume.array.shape])
    with torch.inference_mode():
        log_odds = network(torch.from_numpy(padded)[None, None])[0, 0].numpy()
    return mask_from_field(as_one_solid(volume.with_array(log_odds[tuple(map(slice, volume.shape))])), image)


def _working(recipe, image):
    volume = to_working_grid(image, recipe.spacing)
    return volume.with_array(recipe.normalise(volume.array))


def _example(recipe, image, truth):
    """Intensities and the organ's share of each voxel, padded to a patch at least, and the organ's voxels."""
    both = np.stack([_working(recipe, image).array, to_working_grid(truth, recipe.spacing).array])
    both = transforms.SpatialPad(np.add(recipe.patch, 4).tolist())(both).as_tensor()
    return both, np.argwhere(both[1].numpy() > 0.5)


def _patch(recipe, example, rng):
    """Half are centred on the organ. Each is turned, stretched and changed in brightness a little."""
    (both, organ), patch = example, np.array(recipe.patch)
    size = np.array(both.shape[1:])
    centre = rng.choice(organ) if rng.random() < 0.5 else rng.uniform(0, size)
    centre = np.clip(centre, patch / 2, size - patch / 2)
    linear = (np.eye(3) + rng.normal(0, 0.06, (3, 3))) * patch / size[:, None]
    # torch counts the axes of a sampling grid from the last.
    to_scan = torch.tensor(np.column_stack([linear[::-1, ::-1], (2 * centre / size - 1)[::-1]]), dtype=torch.float32)
    grid = torch.nn.functional.affine_grid(to_scan[None], [1, 2, *recipe.patch], align_corners=False)
    sampled = torch.nn.functional.grid_sample(both[None], grid, align_corners=False)[0]
    sampled[0] = sampled[0] * rng.uniform(0.85, 1.15) + rng.uniform(-0.1, 0.1)
    return sampled
