"""Adam in the eigenbasis of each parameter's gradients (SOAP; Vyas et al., 2024).

Neighbouring voxels are strongly correlated, so plain Adam needs several times as many samples for the same loss.
"""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from shapeprior.threads import kernel, parallel_map

_BETA1, _BETA2 = 0.9, 0.99  # Adam's: how slowly the gradient's mean and its square forget
_REGULARISATION = SimpleNamespace(
    weight_decay=0.05,  # decoupled, as in AdamW
    clipping_memory=50,  # steps over which the usual norm of a gradient is averaged
)
# The learning rate rises, stays, and then falls along a line that reaches 0 at the last step.
_SCHEDULE = SimpleNamespace(
    peak=4e-3,
    warm_up=30,  # steps, while the moments are still rough
    decline=1.4,  # peaks over the whole training, so the rate stays for the first 2/7 of it
    floor=0.01,  # of the peak
)
_COVARIANCE = SimpleNamespace(
    interval=4,  # steps between updates after the warm-up, to save time
    rate=0.1,  # the weight of the newest gradient
)


class SOAP:
    """Changes the parameters in place, over a number of steps that is known beforehand."""

    def __init__(self, parameters: Sequence[np.ndarray], steps: int) -> None:
        self._parameters = [_Parameter(values) for values in parameters]
        self._steps = steps
        self._step = 0
        self._usual_norm = 0.0

    def step(self, *gradients: Sequence[np.ndarray]) -> None:
        """One step along the sum of several lists of gradients."""
        self._step += 1
        falling = max(_SCHEDULE.floor, _SCHEDULE.decline * (1 - self._step / self._steps))
        rate = _SCHEDULE.peak * min(self._step / _SCHEDULE.warm_up, 1.0, falling)
        norms = np.sqrt([sum(np.vdot(part, part) for part in gradient) for gradient in gradients])
        self._usual_norm += (norms.mean() - self._usual_norm) / min(self._step, _REGULARISATION.clipping_memory)
        # Gradient clipping, so that one odd sample cannot undo the training.
        scales = np.minimum(1, self._usual_norm / (norms + 1e-30)).astype(np.float32)

        def update(number: int) -> None:
            total = np.tensordot(scales, [gradient[number] for gradient in gradients], 1)
            self._parameters[number].step(total, self._step, rate)

        parallel_map(update, range(len(self._parameters)))


class _Parameter:
    def __init__(self, values: np.ndarray) -> None:
        self._values = values
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)
        sizes = values.shape if values.ndim > 1 else ()
        self._covariances = [np.zeros((size, size), np.float32) for size in sizes]
        self._bases = [np.eye(size, dtype=np.float32) for size in sizes]

    def step(self, gradient: np.ndarray, step: int, rate: float) -> None:
        if step < _SCHEDULE.warm_up or step % _COVARIANCE.interval == 0:
            for axis, covariance in enumerate(self._covariances):
                rows = np.moveaxis(gradient, axis, 0).reshape(len(covariance), -1)
                covariance += _COVARIANCE.rate * (rows @ rows.T - covariance)
        # The bases settle as the training does, so they are renewed ever less often: at steps 2, 8, 18, 32...
        if round(np.sqrt(step / 2)) ** 2 * 2 == step:
            self._renew_bases()
        change = _rotated(gradient, self._bases)
        _adam(change.ravel(), self._mean.ravel(), self._square.ravel(), np.float32(rate * np.sqrt(1 - _BETA2**step)))
        self._values *= np.float32(1 - _REGULARISATION.weight_decay * rate)
        self._values -= _rotated(change, [basis.T for basis in self._bases])

    def _renew_bases(self) -> None:
        bases = [np.linalg.eigh(covariance)[1] for covariance in self._covariances]
        rotations = [old.T @ new for old, new in zip(self._bases, bases, strict=True)]
        self._mean = _rotated(self._mean, rotations)
        self._square = _rotated(self._square, [rotation**2 for rotation in rotations])
        self._bases = bases


def _rotated(array: np.ndarray, bases: Sequence[np.ndarray]) -> np.ndarray:
    """The array in other bases, one for each axis. Each product moves the first axis to the end."""
    rotated = array
    for basis in bases:
        rotated = rotated.reshape(len(basis), -1).T @ basis
    return rotated.reshape(array.shape)


@kernel
def _adam(gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, size: float) -> None:
    """Turns `gradient` into the step. The offset keeps idle weights' moments from becoming slow subnormal numbers."""
    for n in range(len(gradient)):
        value = gradient[n] + np.float32(1e-15)
        mean[n] += np.float32(1 - _BETA1) * (value - mean[n])
        square[n] += np.float32(1 - _BETA2) * (value * value - square[n])
        gradient[n] = size * mean[n] / (np.sqrt(square[n]) + np.float32(1e-8))
