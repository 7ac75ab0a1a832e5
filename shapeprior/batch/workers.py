"""One function over many items: in this process, on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from shapeprior.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

CONNECT_SECONDS = 10
WORKER_DIED = "its worker process died, most likely for lack of memory"

# A task uses all of its Dask worker's threads itself, and the thread limits belong to the whole process.
_ONE_TASK_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Workers:
    """Where work runs: in `jobs` local processes (-1 for one per core), or on the Dask scheduler at `dask`."""

    jobs: int = 1
    dask: str | None = None

    def __post_init__(self) -> None:
        if self.jobs < 1 and self.jobs != -1:
            raise InputError(f"--jobs is a number of processes, or -1 for one per core, not {self.jobs}.")
        if self.dask is not None and self.jobs != 1:
            raise InputError("Give --jobs or --dask, not both: a cluster has its own number of workers.")

    @property
    def in_this_process(self) -> bool:
        return self.jobs == 1 and self.dask is None

    def run(
        self, work: Callable[[Item], Answer], items: Sequence[Item]
    ) -> closing[Generator[tuple[Item, Answer | None], None, None]]:
        """A context that yields each item with its answer as they finish; leaving it cancels the rest.

        The answer is None where the item keeps killing its worker. `work` may run twice, so it must write nothing.
        """
        if self.dask is not None:
            answers = _on_cluster(work, items, self.dask)
        elif self.jobs == 1 or len(items) < 2:
            answers = ((item, work(item)) for item in items)
        else:
            answers = _on_cores(work, items, self.jobs)
        return closing(answers)


def absolute(source: Any) -> Any:
    """A path as a worker can find it, whatever its working folder. Anything else stays as it is."""
    return Path(source).absolute() if isinstance(source, str | Path) else source


def _on_cores(
    work: Callable[[Item], Answer], items: Sequence[Item], jobs: int
) -> Generator[tuple[Item, Answer | None], None, None]:
    from concurrent.futures.process import BrokenProcessPool

    import joblib

    cores = joblib.cpu_count()
    processes = min(cores if jobs == -1 else jobs, cores, len(items))
    threads = cores // processes
    pending = dict(enumerate(items))

    def attempt(numbers: list[int]) -> Iterator[tuple[Item, Answer]]:
        with joblib.parallel_config("loky", inner_max_num_threads=threads):
            pool = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1, max_nbytes=None)
            answers = pool(joblib.delayed(_numbered)(work, number, pending[number], threads) for number in numbers)
        try:
            for number, answer in answers:
                yield pending.pop(number), answer
        except GeneratorExit as cancellation:
            answers.throw(KeyboardInterrupt())  # stops the workers, without joblib's warning of unused results
            raise cancellation

    while pending:
        try:
            yield from attempt(list(pending))
        except BrokenProcessPool:
            # Items start in order, so the culprit is among the first few. Running one alone tells whether it is.
            first = min(pending)
            try:
                yield from attempt([first])
            except BrokenProcessPool:
                yield pending.pop(first), None


def _numbered(work: Callable[[Item], Answer], number: int, item: Item, threads: int) -> tuple[int, Answer]:
    return number, _with_threads(work, item, threads)


def _on_cluster(
    work: Callable[[Item], Answer], items: Sequence[Item], address: str
) -> Generator[tuple[Item, Answer | None], None, None]:
    try:
        import distributed
    except ImportError as error:
        raise InputError('--dask needs the optional Dask package: pip install "dask[distributed]"') from error
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Give one such as tcp://host:8786.") from error

    with client:
        # `work` holds the model. As a task it travels once, and unlike scattered data it survives its worker.
        shared = client.submit(lambda: work, pure=False)
        pending = {client.submit(_in_dask_worker, shared, item, pure=False): item for item in items}
        for future in distributed.as_completed(pending, loop=client.loop):
            try:
                answer = future.result()
            except distributed.KilledWorker:
                answer = None
            except (distributed.CancelledError, OSError) as error:
                raise InputError(f"The work was cancelled or lost by the Dask cluster at {address}.") from error
            future.release()
            yield pending.pop(future), answer


def _in_dask_worker(work: Callable[[Any], Answer], item: Any) -> Answer:
    import distributed

    with _ONE_TASK_AT_A_TIME:
        return _with_threads(work, item, distributed.get_worker().state.nthreads)


def _with_threads(work: Callable[[Item], Answer], item: Item, threads: int) -> Answer:
    import numba
    import SimpleITK as sitk
    from threadpoolctl import threadpool_limits

    numba.config.NUMBA_NUM_THREADS = threads  # sizes the kernels' pool, which starts on first use
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    with threadpool_limits(threads):
        return work(item)
