"""The queue that both modules share. It runs their jobs in turn, on one worker that stays warm between them."""

import logging
import time
from collections import deque
from functools import cache
from pathlib import Path
from typing import Any

import qt
import slicer

from shapeprior.errors import InputError, NotFoundError
from shapeprior.extension.jobs.job import CancelledError, Job, Steps, TaskCall, WorkerError
from shapeprior.extension.jobs.process import WorkerProcess
from shapeprior.extension.worker import packages

_POLL_MS = 10
_GRACE_SECONDS = 0.6  # for a cancelled task to notice, before the worker is killed
_ERRORS = {"input": InputError, "not found": NotFoundError, "fault": WorkerError}


def packages_folder() -> Path:
    user_data = Path(qt.QStandardPaths.writableLocation(qt.QStandardPaths.GenericDataLocation))
    return user_data / "ShapePrior" / packages.FOLDER_NAME


class JobQueue:
    def __init__(self) -> None:
        self.process: WorkerProcess | None = None
        self.has_packages = False  # known from a task that the process has answered, which saves looking
        self._jobs: deque[Job] = deque()  # the first is the one under way
        self._call: TaskCall | None = None  # sent, and not yet answered
        self._kill_at: float | None = None
        self._stepping = False
        self._timer = qt.QTimer()
        self._timer.interval = _POLL_MS
        self._timer.connect("timeout()", self.poll)
        slicer.app.connect("aboutToQuit()", self.shut_down)

    @property
    def has_work(self) -> bool:
        return any(not job.done for job in self._jobs)

    def submit(self, steps: Steps) -> Job:
        """Add a job. If its turn has come, it starts within this call."""
        job = self.enqueue(steps)
        self.poll()
        return job

    def enqueue(self, steps: Steps) -> Job:
        self._jobs.append(Job(steps, self.poll))
        self._timer.start()
        return self._jobs[-1]

    def poll(self) -> None:
        if self._stepping:  # an observer of the scene has processed events
            return
        self._stepping = True
        try:
            if self._call is not None:
                self._attend(self._jobs[0], self._call)
            while self._call is None and self._jobs:
                self._step(self._jobs[0], None)
            if not self._jobs:
                self._timer.stop()
        finally:
            self._stepping = False

    def shut_down(self) -> None:
        """End all jobs and the process. The next job starts another."""
        while self._jobs:
            self._jobs.pop().cancel()
        self._call = self._kill_at = None
        self._stop_process()

    def _step(self, job: Job, answer: Any) -> None:
        self._call = self._kill_at = None
        call = None if job.done else job.step(answer)
        if call is not None:
            try:
                self._send(call)
            except OSError as error:
                job.fail(WorkerError(f"Could not use the temporary folder {slicer.app.temporaryPath}: {error}"))
            except (TypeError, WorkerError) as error:
                job.fail(error)
            else:
                self._call = call
                job.report(0.0, call.message)
                return
        self._jobs.popleft()
        if self.process is not None:
            self.process.scratch.remove_arrays()

    def _send(self, call: TaskCall) -> None:
        installing = call.task == "install"  # needs a process that has none of the packages loaded
        is_usable = self.process is not None and self.process.is_alive and self.process.scratch.path.exists()
        if installing or not is_usable:
            self._stop_process()
        if self.process is None:
            folder = packages_folder() if packages.are_in(packages_folder()) and not installing else None
            self.process = WorkerProcess(Path(slicer.app.temporaryPath), folder)
        self.process.send({"task": call.task, "arguments": call.arguments})

    def _attend(self, job: Job, call: TaskCall) -> None:
        assert self.process is not None
        for node in call.needs:
            if not slicer.mrmlScene.IsNodePresent(node):
                job.fail(CancelledError(f"Stopped, because {node.GetName()} was deleted or its scene was closed."))
        if job.done and self._kill_at is None:
            self.process.send({"cancel": True})
            self._kill_at = time.monotonic() + _GRACE_SECONDS
        alive = self.process.is_alive  # asked first, so that no last message is missed
        while (message := self.process.receive()) is not None:
            if "fraction" not in message:
                return self._conclude(job, call, message)
            if not job.done:
                if "preview" in message and call.on_preview is not None:
                    call.on_preview(message["preview"])
                job.report(message["fraction"], message["message"])
        if not alive:
            job.fail(
                WorkerError(
                    "The worker process ended unexpectedly, perhaps for lack of memory. "
                    f"The next run starts a new one.\n{self.process.last_words()}"
                )
            )
        if not alive or (self._kill_at is not None and time.monotonic() > self._kill_at):
            self._stop_process()
            self._step(job, None)

    def _conclude(self, job: Job, call: TaskCall, message: dict[str, Any]) -> None:
        self.has_packages = True
        if "traceback" in message:
            logging.error(message["traceback"])
        if call.task == "install" or "traceback" in message:
            self._stop_process()
        self._step(job, _ERRORS[message["error"]](*message["parts"]) if "error" in message else message["result"])

    def _stop_process(self) -> None:
        self.has_packages = False
        if self.process is not None:
            self.process.stop()
            self.process = None


job_queue = cache(JobQueue)
