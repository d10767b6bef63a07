"""The model file gives back what went in, or is refused."""

import errno
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import causalgp as cg
from causalgp import container
from causalgp.container import Group
from causalgp.files import atomic

FIRST = Path(__file__).parent / "stored" / "version-1"
GROUPS = {"": Group({"name": "CO₂", "odds": [float("inf")]}, {"x": np.arange(900.0).reshape(30, 30)})}
posix = pytest.mark.skipif(os.name != "posix", reason="modes, links and limits are POSIX's")


@pytest.fixture
def path(tmp_path):
    container.write(GROUPS, tmp_path / "model.nc")
    return tmp_path / "model.nc"


def test_every_kind_of_array_comes_back_exactly(path):
    square = np.random.default_rng(0).normal(size=(5, 5))
    arrays = {
        "stamps": np.array([-(2**63), 2**63 - 1, 1_700_000_000_123_456_789]),
        "flags": square > 0,
        "single": np.float32([0.1, np.nan]),
        "empty": np.empty((3, 0, 2)),
        "scalar": np.array(2.5),
        "count": np.array(7),
        "upper": np.triu(np.resize(square, (40, 45))),
        "lower": np.tril(square),
        "identity": np.eye(30, dtype=int),
        "strided": square.T[::2],
    }
    container.write(GROUPS | {"subject0": Group({}, arrays)}, path)
    groups = container.read(path)
    assert (groups[""].version, list(groups), groups[""].attributes) == (
        2,
        ["", "subject0"],
        GROUPS[""].attributes,
    )
    for name, array in arrays.items():
        np.testing.assert_array_equal(groups["subject0"].arrays[name], array, strict=True)


@pytest.mark.filterwarnings("ignore:Duplicate dimension names")
def test_it_is_netcdf(path):
    dataset = xr.load_dataset(path, engine="scipy")
    assert dataset.attrs["format"] == "causalgp-model"
    np.testing.assert_array_equal(dataset["x"], GROUPS[""].arrays["x"])


def test_any_damage_is_refused(path):
    whole = path.read_bytes()
    for at in range(0, len(whole), 61):
        for harmed in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(harmed)
            with pytest.raises(cg.InputError, match="damaged"):
                cg.load(path)


def test_a_damaged_file_of_version_1_gives_no_traceback(path):
    whole, refused = (FIRST / "linear.nc").read_bytes(), 0
    for at in range(0, len(whole) - 512, 1024):
        path.write_bytes(whole[:at] + bytes(512) + whole[at + 512 :])
        try:
            assert list(cg.load(path).data) == ["x", "y"]
        except cg.InputError:
            refused += 1
    assert refused > 10


def test_other_files_and_newer_versions_are_refused(path, monkeypatch):
    (path.parent / "text.nc").write_text("a,b\n1,2\n")
    with monkeypatch.context() as later:
        later.setattr(container, "VERSION", 99)
        container.write(GROUPS, path)
    for name, message in [("text.nc", "not a causalgp model"), (path.name, "Upgrade"), ("no.nc", "no model")]:
        with pytest.raises(cg.InputError, match=message):
            cg.load(path.parent / name)


def test_a_locked_file_or_a_broken_install_is_not_called_damaged(path, monkeypatch):
    def locked(file):
        raise PermissionError(errno.EACCES, "Permission denied", str(file))

    monkeypatch.setitem(sys.modules, "pyfive", None)
    with pytest.raises(ImportError):
        cg.load(FIRST / "linear.nc")
    monkeypatch.setattr(Path, "read_bytes", locked)
    with pytest.raises(PermissionError):
        cg.load(path)


@posix
def test_a_write_that_runs_out_of_room_names_the_file_and_leaves_the_old_one(path):
    import resource

    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"model\.nc"):
            container.write(GROUPS, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: before}


def test_an_interruption_leaves_the_old_file(path):
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), atomic(path) as scratch:
        scratch.write_bytes(b"half")
        raise KeyboardInterrupt
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: before}


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    container.write(GROUPS, "~/m.nc")
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "home", tmp_path / "home" / "m.nc"]
    assert container.read("~/m.nc")[""].attributes == GROUPS[""].attributes


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_rewriting_keeps_the_mode_and_the_link(path, mode):
    path.chmod(mode)
    (link := path.with_name("link.nc")).symlink_to(path)
    with atomic(link) as scratch:
        scratch.write_text("new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", mode)


def test_a_folder_that_cannot_be_flushed_does_not_fail_the_write(path, monkeypatch):
    def sync(descriptor):
        if path.read_bytes() == b"new":
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", sync)
    with atomic(path) as scratch:
        scratch.write_text("new")
    assert path.read_text() == "new"


@pytest.mark.parametrize(
    "index",
    [pd.date_range("2024-03-30", periods=60, freq="h", tz="Europe/Berlin"), pd.Index(np.arange(60) + 2**33)],
)
def test_the_curves_can_be_written_as_netcdf(tmp_path, index):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), index, ["CO₂", "y"])
    cg.discover(data, lags=1).to_xarray().to_netcdf(tmp_path / "curves.nc")
    read = xr.load_dataset(tmp_path / "curves.nc").series.to_pandas()
    np.testing.assert_array_equal(read[list(data)], data)
    assert list(read.index) == list(index.tz_convert(None) if index.dtype.kind == "M" else index)
