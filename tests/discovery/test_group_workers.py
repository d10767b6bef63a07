import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import causalgp as cg
from causalgp.discovery import processes, workers
from causalgp.discovery.design import Design
from causalgp.discovery.helper import IDLE
from causalgp.scm.terms import Term
from causalgp.tables.panel import to_panel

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


def in_both(started, function):
    """What it gives here and, once that is up, in the helper."""
    _, theirs = workers.Workers(2, print, started).beside(partial(time.sleep, 0.05), {0: function}, "")
    return function(), theirs[0]


@pytest.fixture(params=["fork", "loky"] if sys.platform == "linux" else ["loky"])
def helper(request, monkeypatch):
    """A helper process that is up, as it would be some way into a long fit."""
    monkeypatch.setattr(processes, "start_method", lambda: request.param)
    monkeypatch.setattr(processes, "_pool", pool := processes._Pool())
    monkeypatch.setitem(IDLE, "fork", 60)
    started = processes.Processes(1, patient=False)
    while len(set(in_both(started, os.getpid))) < 2:
        pass
    yield started
    for each in pool.free:
        each.end()


def test_processes_give_the_serial_result_with_one_blas_thread_each(data, serial, helper):
    assert_same(cg.discover(data, group="subject", n_jobs=2), serial)
    pools = in_both(helper, threadpool_info)[1]
    assert {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"} <= {1}


@pytest.mark.parametrize("model", ["linear", "nonlinear"])
def test_the_equations_of_one_record_come_out_the_same_on_two_cores(helper, model):
    values = np.random.default_rng(1).laplace(size=(400, 5))
    values[:, 1:] += np.linspace(0, 1, 400)[:, None] * values[:, :-1]
    values[1:, 4] += 0.5 * values[:-1, 0]
    one, two = (cg.discover(values, model, n_jobs=cores) for cores in (1, 2))
    assert len(one.links) >= 5
    pd.testing.assert_frame_equal(one.edges, two.edges, rtol=1e-9)
    pd.testing.assert_frame_equal(one.forecast(3), two.forecast(3), rtol=1e-7)


def test_equal_series_that_were_sent_keep_the_lags_of_their_own_record(data):
    whole = Design.of(to_panel(data[["x", "y"]][:150]))
    gappy = replace(whole, steps=whole.steps + (whole.steps > 50))
    first, second = (pickle.loads(pickle.dumps(design)) for design in (whole, gappy))
    assert first.series["x"] is second.series["x"]
    assert [(~each.regressor(Term("x", 1), "y")[1]).sum() for each in (first, second)] == [1, 2]


def test_the_work_of_a_helper_that_dies_is_done_here(helper):
    os.kill(in_both(helper, os.getpid)[1], signal.SIGKILL)
    assert workers.Workers(2, print, helper).map(pow, [(2, k) for k in range(9)]) == [2**k for k in range(9)]


def test_a_pool_s_worker_may_ask_for_two_cores(data, serial, helper):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        found = pool.apply_async(cg.discover, [data[["x", "y"]][:150]], {"n_jobs": 2}).get(60)
    pd.testing.assert_frame_equal(found.edges, serial.subjects["0"].edges, rtol=1e-9)


def test_a_helper_s_error_reaches_the_caller(helper):
    with pytest.raises(ValueError, match="invalid literal"):
        workers.Workers(2, print, helper).beside(partial(time.sleep, 0.1), {1: partial(int, "one")}, "")


@pytest.mark.parametrize("count", [1, 3])
def test_hands_of_any_size_give_each_result_its_place(helper, count):
    """Jobs this short make both sides reach for the same one, and these results overfill a pipe."""
    team, rng = workers.Workers(count + 1, print, processes.Processes(count, False)), np.random.default_rng(0)
    for turn in range(150):
        sizes = rng.choice([1, 100, 100_000], rng.integers(2, 30), p=[0.6, 0.3, 0.1])
        found = team.map(np.full, [(size, 100 * turn + i) for i, size in enumerate(sizes)])
        assert [(len(each), each[0]) for each in found] == [(n, 100 * turn + i) for i, n in enumerate(sizes)]


def after(seconds):
    time.sleep(seconds)
    return os.getpid()


@pytest.mark.skipif(sys.platform != "linux", reason="only there are helpers forked")
def test_a_new_fork_gets_work_though_a_job_outlasts_its_patience(monkeypatch):
    monkeypatch.setattr(processes, "start_method", lambda: "fork")
    monkeypatch.setattr(processes, "_pool", pool := processes._Pool())
    monkeypatch.setitem(IDLE, "fork", 0.2)
    assert len(set(workers.Workers(2, print, processes.Processes(1, False)).map(after, [(0.5,)] * 3))) == 2
    for each in pool.free:
        each.end()


def test_a_failing_progress_function_ends_the_helper(helper):
    pid = in_both(helper, os.getpid)[1]
    with pytest.raises(ZeroDivisionError) as kept:
        workers.Workers(2, lambda *_: 1 / 0, helper).map(time.sleep, [(0.01,)] * 4, "stage")
    assert kept.traceback
    with pytest.raises(OSError):
        os.kill(pid, 0)


def test_a_program_with_another_thread_is_not_forked():
    thread = threading.Thread(target=(done := threading.Event()).wait)
    thread.start()
    method = processes.start_method()
    done.set()
    assert method == "loky"


@pytest.mark.skipif(sys.platform != "linux", reason="only there are helpers forked")
def test_a_forked_helper_leaves_the_program_s_output_pipes_and_own_forks_alone():
    program = """
import os, sys, numpy, causalgp
print("before")
theirs, ours = os.pipe()
causalgp.discover(numpy.random.default_rng(0).normal(size=(300, 4)), n_jobs=2)
os.close(ours)
os.set_blocking(theirs, False)
print(os.read(theirs, 1), flush=True)
if not (child := os.fork()):
    sys.exit()
os.waitpid(child, 0)
print("the helper lives:", os.waitpid(-1, os.WNOHANG) == (0, 0))
"""
    patient = "from causalgp.discovery.helper import IDLE; IDLE['fork'] = 60"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", patient + program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=50)
    assert (done.stdout, done.stderr) == ("before\nb''\nthe helper lives: True\n", "")


def test_the_largest_jobs_are_begun_first_and_their_results_keep_their_places():
    begun = []
    assert workers.ALONE.map(lambda k: begun.append(k) or -k, [(1,), (2,), (3,)], sizes=[5, 1, 9]) == [
        -1,
        -2,
        -3,
    ]
    assert begun == [3, 1, 2]


def test_threads_give_each_result_its_place():
    assert workers.Workers(3, print).map(pow, [(2, k) for k in range(40)]) == [2**k for k in range(40)]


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
