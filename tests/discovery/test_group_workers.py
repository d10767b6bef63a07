import os
import signal
import socket

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import causalgp as cg
from causalgp.discovery import workers

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def data():
    x, y = np.random.default_rng(0).laplace(size=(2, 8 * 150))
    return pd.DataFrame({"subject": np.repeat(range(8), 150), "x": x, "y": y + 0.6 * x + 0.3 * np.roll(x, 1)})


@pytest.fixture(scope="module")
def serial(data):
    return cg.discover(data, group="subject", n_jobs=1)


@pytest.fixture(scope="module")
def cluster():
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        yield cluster


def assert_same(found, serial):
    assert len(found.edges) == 2
    pd.testing.assert_frame_equal(found.terms, serial.terms, rtol=1e-9)
    for name, subject in serial.subjects.items():
        pd.testing.assert_frame_equal(found.subjects[name].edges, subject.edges, rtol=1e-9)


def test_processes_give_the_serial_result_with_one_blas_thread_each(data, serial):
    assert_same(cg.discover(data, group="subject", n_jobs=2), serial)
    pools = workers.Workers(2, print, "processes").map(threadpool_info, [(), ()])
    assert {pool["num_threads"] for each in pools for pool in each if pool["user_api"] == "blas"} <= {1}


def test_the_equations_of_one_record_run_on_a_cluster(data, serial, cluster):
    with distributed.Client(cluster) as client, distributed.get_task_stream(client) as tasks:
        found = cg.discover(data[["x", "y"]][:150], scheduler=cluster.scheduler_address)
    assert tasks.data
    pd.testing.assert_frame_equal(found.edges, serial.subjects["0"].edges, rtol=1e-9)


def test_a_cluster_gives_the_serial_result_though_a_worker_is_killed(data, serial, cluster):
    victims = [cluster.workers[0].pid]

    def kill(stage, done, total):
        if done == 2 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    assert_same(
        cg.discover(data, group="subject", scheduler=cluster.scheduler_address, progress=kill), serial
    )
    assert not victims


def test_a_scheduler_that_does_not_answer_is_named(data, monkeypatch):
    monkeypatch.setattr(workers, "CONNECTING", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(cg.InputError, match="No Dask scheduler answers at"):
            cg.discover(data, group="subject", scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
