import os
import socket
import time
from types import SimpleNamespace

import joblib
import pytest

from shapeprior import InputError
from shapeprior.batch import workers as parallel
from shapeprior.batch.workers import Workers
from shapeprior.progress import SILENT

needs_two_cores = pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")


@needs_two_cores
def test_an_item_that_kills_its_process_does_not_stop_the_others():
    with Workers(jobs=2).run(lambda number: os._exit(1) if number == 1 else number**2, range(4)) as answers:
        assert dict(answers) == {0: 0, 1: None, 2: 4, 3: 9}


@needs_two_cores
def test_processes_share_the_cores_out_between_them():
    def threads(_):
        import numba
        import SimpleITK as sitk
        from threadpoolctl import threadpool_info

        pools = [pool["num_threads"] for pool in threadpool_info()]
        return max(numba.config.NUMBA_NUM_THREADS, sitk.ProcessObject.GetGlobalDefaultNumberOfThreads(), *pools)

    with Workers(jobs=2).run(threads, range(4)) as answers:
        assert {count for _, count in answers} == {joblib.cpu_count() // 2}


@needs_two_cores
@pytest.mark.slow
def test_map_keeps_the_order_and_names_the_item_that_killed_its_process():
    items = [SimpleNamespace(name=name, seconds=seconds) for name, seconds in (("slow", 0.5), ("quick", 0))]
    assert Workers(jobs=2).map(lambda item, _: time.sleep(item.seconds) or item.name, items, "", SILENT) == [
        "slow",
        "quick",
    ]
    with pytest.raises(InputError, match="quick failed"):
        Workers(jobs=2).map(lambda item, _: item.seconds or os._exit(1), items, "", SILENT)


def test_a_missing_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match=address), Workers(dask=address).run(abs, [1]) as answers:
            list(answers)


@pytest.mark.parametrize("settings", [{"jobs": 0}, {"jobs": -2}, {"jobs": 2, "dask": "unused"}])
def test_impossible_workers_are_refused(settings):
    with pytest.raises(InputError, match="`jobs`"):
        Workers(**settings)
