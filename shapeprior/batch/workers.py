"""One function over many items: in this process, on this machine's cores, or on a Dask cluster."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numba
import SimpleITK as sitk
from threadpoolctl import threadpool_limits

from shapeprior.errors import InputError, Parameter
from shapeprior.progress import SILENT, Reporter

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Answers = Generator[tuple[int, Answer | None], None, None]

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
            raise InputError(Parameter("jobs"), f" is a number of processes, or -1 for one per core, not {self.jobs}.")
        if self.dask is not None and self.jobs != 1:
            raise InputError(
                "Give ", Parameter("jobs"), " or ", Parameter("dask"), ", not both: a cluster has its own workers."
            )

    def run(self, work: Callable[[Item], Answer], items: Sequence[Item]) -> closing[Answers[Answer]]:
        """A context that yields each item's index with its answer as they finish; leaving it cancels the rest.

        The answer is None where the item keeps killing its worker. `work` may run twice, so it must write nothing.
        """
        if self.dask is not None:
            return closing(_on_cluster(work, items, self.dask))
        if self.jobs == 1 or len(items) < 2:
            return closing((index, work(item)) for index, item in enumerate(items))
        return closing(_on_cores(work, items, self.jobs))

    def map(
        self, work: Callable[[Any, Reporter], Answer], items: Sequence[Any], noun: str, reporter: Reporter
    ) -> list[Answer]:
        """The answers in the items' order, for work that needs them all. Each item has a `name` for messages.

        `work` gets an item and its share of `report`, which is silent in another process.
        """
        local = reporter if self.jobs == 1 and self.dask is None else SILENT
        calls = [(item, local.part(index / len(items), (index + 1) / len(items))) for index, item in enumerate(items)]
        answers = {}
        with self.run(lambda call: work(*call), calls) as finished:
            for index, answer in finished:
                if answer is None:
                    raise InputError(f"{items[index].name} failed: {WORKER_DIED}. Use fewer ", Parameter("jobs"), ".")
                answers[index] = answer
                reporter(len(answers) / len(items), f"{len(answers)} of {len(items)} {noun}")
        return [answers[index] for index in range(len(items))]


def absolute(source: Any) -> Any:
    """A path as a worker can find it, whatever its working folder. Anything else stays as it is."""
    return Path(source).absolute() if isinstance(source, str | Path) else source


def _on_cores(work: Callable[[Item], Answer], items: Sequence[Item], jobs: int) -> Answers[Answer]:
    cores = joblib.cpu_count()
    processes = min(cores if jobs == -1 else jobs, cores, len(items))
    threads = cores // processes
    pending = list(range(len(items)))

    @joblib.delayed
    def task(index: int, item: Item) -> tuple[int, Answer]:
        return index, _with_threads(work, item, threads)

    def attempt(indices: list[int]) -> Answers[Answer]:
        with joblib.parallel_config("loky", inner_max_num_threads=threads):
            pool = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1, max_nbytes=None)
            answers = pool(task(index, items[index]) for index in indices)
        try:
            for index, answer in answers:
                pending.remove(index)
                yield index, answer
        except GeneratorExit:
            answers.throw(KeyboardInterrupt())  # stops the workers, without joblib's warning of unused results
            raise

    while pending:
        try:
            yield from attempt(list(pending))
        except BrokenProcessPool:
            # Items start in order, so the culprit is among the first few. Running one alone tells whether it is.
            try:
                yield from attempt(pending[:1])
            except BrokenProcessPool:
                yield pending.pop(0), None


def _on_cluster(work: Callable[[Item], Answer], items: Sequence[Item], address: str) -> Answers[Answer]:
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            Parameter("dask"), ' needs the optional Dask package: pip install "dask[distributed]"'
        ) from error
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Give one such as tcp://host:8786.") from error

    with client:
        # `work` holds the model. As a task it travels once, and unlike scattered data it survives its worker.
        shared = client.submit(lambda: work, pure=False)
        pending = {client.submit(_in_dask_worker, shared, item, pure=False): index for index, item in enumerate(items)}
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
    numba.config.NUMBA_NUM_THREADS = threads  # sizes the kernels' pool, which starts on first use
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    with threadpool_limits(threads):
        return work(item)
