"""A job is a generator that yields calls to the worker, is sent each answer, and returns the job's result."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

import slicer

from shapeprior.errors import ShapePriorError


class CancelledError(ShapePriorError):
    """The user stopped the job, or removed what it worked on."""


class WorkerError(ShapePriorError):
    """The worker could not start, died, or met a fault in ShapePrior."""


@dataclass(frozen=True)
class TaskCall:
    task: str  # a method of `worker.tasks.Tasks`, or "install"
    arguments: dict[str, Any] = field(default_factory=dict)
    message: str = ""
    needs: Sequence[Any] = ()  # nodes; the job is cancelled when one of them leaves the scene
    on_preview: Callable[[Any], object] | None = None  # takes the evolving surface's MeshArrays


Steps = Generator[TaskCall, Any, Any]


class Job:
    def __init__(self, steps: Steps, poll: Callable[[], None]) -> None:
        self.fraction = 0.0
        self.message = "Waiting for the worker to be ready"
        self.done = False
        self.result: Any = None
        self.error: Exception | None = None
        self._steps = steps
        self._poll = poll
        self._listeners: list[Callable[[Job], object]] = []

    def wait(self) -> Any:
        """Return the result or raise the error. Slicer's window keeps working meanwhile."""
        try:
            while not self.done:
                time.sleep(0.002)
                self._poll()
                slicer.app.processEvents()
        except KeyboardInterrupt:
            self.cancel()
            raise
        if self.error is not None:
            raise self.error
        return self.result

    def cancel(self) -> None:
        self.fail(CancelledError("Cancelled."))

    def listen(self, listener: Callable[["Job"], object]) -> None:
        """Call the listener now and after every change."""
        self._listeners.append(listener)
        listener(self)

    def report(self, fraction: float, message: str) -> None:
        self.fraction, self.message = fraction, message
        self._notify()

    def step(self, answer: Any) -> TaskCall | None:
        """The next call, or None when the job has ended. An answer that is an error is raised in the steps."""
        try:
            return self._steps.throw(answer) if isinstance(answer, Exception) else self._steps.send(answer)
        except StopIteration as end:
            self.result, self.done = end.value, True
            self._notify()
        except Exception as error:  # handed to whoever waits or listens
            self.fail(error)
        return None

    def fail(self, error: Exception) -> None:
        if not self.done:
            self.error, self.done = error, True
            self._steps.close()
            self._notify()

    def _notify(self) -> None:
        for listener in self._listeners:
            listener(self)
