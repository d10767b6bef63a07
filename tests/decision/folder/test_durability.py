"""Real processes that are killed, run out of room, or race."""

import itertools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys

import pytest

from causalgp import InputError
from causalgp.decision.folder.contents import Contents

resource = pytest.importorskip("resource")


def start(function, *arguments):
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def run(function, *arguments):
    process = start(function, *arguments)
    process.join()
    return process.exitcode


def check_and_go_on(lab):
    """All or nothing of the interrupted result, and the folder works as before."""
    results = lab.results()
    assert results in ({1: 41.5}, {1: 41.5, 2: 60})
    lab.tell(2, {"Yield": 60})
    assert {path.name for path in lab.path.iterdir()} <= {
        ".lock",
        "study.toml",
        "trials.csv",
        "history.jsonl",
    }
    lab.sheet.unlink()
    assert lab.results() == {1: 41.5, 2: 60}
    return 2 in results


def copy(lab, name):
    return type(lab)(shutil.copytree(lab.path, lab.path.with_name(str(name))))


def test_killed_before_each_file_operation(lab):
    def record(lab, step):
        steps = itertools.count()

        def kill(event, arguments):
            in_folder = event in ("open", "os.rename", "os.remove") and str(lab.path) in str(arguments[0])
            if in_folder and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(kill)
        lab.tell(2, {"Yield": 60})

    saved = []
    while (status := run(record, twin := copy(lab, len(saved)), len(saved))) != 0:
        assert status == -signal.SIGKILL
        saved.append(check_and_go_on(twin))
    assert saved == sorted(saved) and set(saved) == {False, True}


@pytest.mark.parametrize("size", [0, 100, 400])
def test_killed_in_the_middle_of_a_write(lab, size):
    def record():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # the system ends a process that writes past the limit
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        lab.tell(2, {"Yield": 60})

    assert run(record) == -signal.SIGXFSZ
    assert check_and_go_on(lab) == (size == 400)


@pytest.mark.parametrize("size", [100, 400])
def test_the_answer_is_true_when_room_runs_out(lab, size):
    def record():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        try:
            lab.tell(2, {"Yield": 60})
        except InputError as error:
            os._exit(2 if "Nothing was changed" in str(error) else 1)
        os._exit(0 if "sheet is saved" in lab.notices[0] else 1)

    assert run(record) == (0 if size == 400 else 2)
    assert check_and_go_on(lab) == (size == 400)


def test_a_full_disk(lab, tmp_path):
    (tmp_path / "disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=64k none disk"
    if not shutil.which("unshare") or subprocess.run([*private, mount], cwd=tmp_path).returncode:
        pytest.skip("can't mount a small disk here")
    script = f"""{mount}; cp -r study disk; cat /dev/zero > disk/filler
        "$0" -c 'import sys, causalgp.cli as c; sys.exit(c.main())' study record disk/study 2 Yield=60
        echo $?; cp -r disk/study after"""
    done = subprocess.run([*private, script, sys.executable], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "2\n" and "Nothing was changed" in done.stderr
    assert not check_and_go_on(type(lab)(tmp_path / "after"))


def test_commands_at_once(lab):
    together = multiprocessing.get_context("fork").Barrier(4)

    def record(worker):
        together.wait()
        for run in range(4):
            lab.add({"Temp": 30 + run}, {"Yield": 10 * worker + run})

    processes = [start(record, worker) for worker in range(4)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4
    assert sorted(lab.results().values()) == [10 * w + run for w in range(4) for run in range(4)] + [41.5]
    assert not lab.notices


def test_a_save_from_the_spreadsheet_during_a_command(lab, monkeypatch):
    study = Contents.study

    def slow_study(contents):
        lab.edit(2, {"measured: Yield": "70"})
        return study(contents)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="saved during this command"):
        patch.setattr(Contents, "study", slow_study)
        lab.tell(2, {"Yield": 60})
    assert lab.results() == {1: 41.5, 3: 70}
