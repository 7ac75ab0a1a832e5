"""Adam in the eigenbasis of each parameter's gradients (SOAP; Vyas et al., 2024).

Neighbouring voxels are strongly correlated, so plain Adam needs several times as many samples for the same loss.
"""

from collections.abc import Sequence

import numpy as np

from shapeprior.threads import kernel, parallel_map

RATE, DECAY = 4e-3, 0.05
WARM_UP = 30  # steps


class SOAP:
    """Changes the parameters in place. Its steps fade out towards the last."""

    def __init__(self, parameters: Sequence[np.ndarray], steps: int) -> None:
        self._parameters = [_Parameter(values) for values in parameters]
        self._steps, self._step, self._usual = steps, 0, 0.0

    def descend(self, *gradients: Sequence[np.ndarray]) -> None:
        """One step along the sum of several lists of gradients."""
        self._step += 1
        rate = RATE * min(self._step / WARM_UP, 1.0, max(0.01, 1.4 * (1 - self._step / self._steps)))
        norms = np.sqrt([sum(np.vdot(part, part) for part in gradient) for gradient in gradients])
        self._usual += (norms.mean() - self._usual) / min(self._step, 50)
        # One odd sample must not undo what many have taught.
        shares = np.minimum(1, self._usual / (norms + 1e-30)).astype(np.float32)

        def move(number: int) -> None:
            total = np.tensordot(shares, [gradient[number] for gradient in gradients], 1)
            self._parameters[number].descend(total, self._step, rate)

        parallel_map(move, range(len(self._parameters)))


class _Parameter:
    def __init__(self, values: np.ndarray) -> None:
        self._values = values
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)
        sizes = values.shape if values.ndim > 1 else ()
        self._moments = [np.zeros((size, size), np.float32) for size in sizes]
        self._bases = [np.eye(size, dtype=np.float32) for size in sizes]

    def descend(self, gradient: np.ndarray, step: int, rate: float) -> None:
        if step < WARM_UP or step % 4 == 0:
            for axis, moment in enumerate(self._moments):
                rows = np.moveaxis(gradient, axis, 0).reshape(len(moment), -1)
                moment += 0.1 * (rows @ rows.T - moment)
        # The bases settle as the training does, so they are renewed ever less often.
        if round(np.sqrt(step / 2)) ** 2 * 2 == step:
            self._renew_bases()
        change = _turned(gradient, self._bases)
        _adam(change.ravel(), self._mean.ravel(), self._square.ravel(), np.float32(rate * np.sqrt(1 - 0.99**step)))
        self._values *= np.float32(1 - DECAY * rate)
        self._values -= _turned(change, [basis.T for basis in self._bases])

    def _renew_bases(self) -> None:
        bases = [np.linalg.eigh(moment)[1] for moment in self._moments]
        turns = [old.T @ new for old, new in zip(self._bases, bases, strict=True)]
        self._mean = _turned(self._mean, turns)
        self._square = _turned(self._square, [turn**2 for turn in turns])
        self._bases = bases


def _turned(array: np.ndarray, bases: Sequence[np.ndarray]) -> np.ndarray:
    """Each product moves the first axis to the end, so after all of them the axes are in order again."""
    turned = array
    for basis in bases:
        turned = turned.reshape(len(basis), -1).T @ basis
    return turned.reshape(array.shape)


@kernel
def _adam(gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, size: float) -> None:
    """Turns `gradient` into the step. The offset keeps idle weights' moments from becoming slow subnormal numbers."""
    for n in range(len(gradient)):
        value = gradient[n] + np.float32(1e-15)
        mean[n] += np.float32(0.1) * (value - mean[n])
        square[n] += np.float32(0.01) * (value * value - square[n])
        gradient[n] = size * mean[n] / (np.sqrt(square[n]) + np.float32(1e-8))
