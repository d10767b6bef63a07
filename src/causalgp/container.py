"""The model file: named groups of JSON attributes and arrays, under a checksum.

It is classic NetCDF, which SciPy writes in plain Python, followed by the SHA-256 of all that precedes it.
Version 1 was NetCDF-4, which is HDF5, and had no checksum.
"""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.io import netcdf_file

from causalgp.errors import InputError
from causalgp.files import atomic

FORMAT, VERSION = "causalgp-model", 2
_DIGEST = hashlib.sha256().digest_size
_HDF5 = b"\x89HDF\r\n\x1a\n"


class Group(NamedTuple):
    attributes: dict[str, Any]  # whatever JSON holds
    arrays: dict[str, np.ndarray]  # of numbers or truth values
    version: int = VERSION  # of the file that it was read from


def write(groups: Mapping[str, Group], path: str | os.PathLike[str]) -> None:
    """Store the groups, all or nothing. A group's name has no colon."""
    # In memory first: the disk then sees one plain write, whose failure is an ordinary OSError.
    with netcdf_file(buffer := io.BytesIO(), "w", version=2) as file:
        contents = {
            name: {
                "attributes": group.attributes,
                "arrays": {key: _put(file, _variable(name, key), each) for key, each in group.arrays.items()},
            }
            for name, group in groups.items()
        }
        file.format, file.format_version, file.contents = FORMAT, VERSION, json.dumps(contents)
        file.flush()
        whole = buffer.getvalue()
        file.mode = "r"  # or closing would write it all again
    with atomic(path) as scratch, scratch.open("wb") as out:
        out.writelines([whole, hashlib.sha256(whole).digest()])


def _variable(group: str, key: str) -> str:
    return f"{group}:{key}" if group else key


def _put(file: Any, name: str, array: np.ndarray) -> dict[str, Any]:
    """Store an array, and say what `_get` needs to know of it."""
    described: dict[str, Any] = {"dtype": array.dtype.name, "shape": array.shape}
    if array.ndim == 2 and array.size:
        # Covariance factors are most of a model, and nearly triangular.
        starts = (array != 0).argmax(axis=1)
        if starts.mean() > max(8, array.shape[1] / 4):
            described["starts"] = starts.tolist()
            array = array[np.arange(array.shape[1]) >= starts[:, None]]
    if array.dtype.kind != "f":  # the format has no 64-bit integers, so each is a high and a low half
        array = np.ascontiguousarray(array[..., None], ">i8").view(">i4")
    if (array := np.atleast_1d(array)).size:  # in NetCDF a length of 0 means "unlimited"
        for length in array.shape:
            if f"n{length}" not in file.dimensions:
                file.createDimension(f"n{length}", length)
        file.createVariable(name, array.dtype, [f"n{length}" for length in array.shape])[:] = array
    return described


def read(path: str | os.PathLike[str]) -> dict[str, Group]:
    """The file's groups. In version 1 the outermost group is named ""."""
    if not (source := Path(path).expanduser()).is_file():
        raise InputError(f"There is no model file at {path}. Name the model.nc that discover wrote.")
    whole = source.read_bytes()
    if whole.startswith(_HDF5):
        return _first_version(whole, path)
    if not whole.startswith(b"CDF") or hashlib.sha256(whole[:-_DIGEST]).digest() != whole[-_DIGEST:]:
        raise damaged(path)
    with netcdf_file(io.BytesIO(whole)) as file:
        if (version := int(file.format_version)) > VERSION:
            raise InputError(
                f"{path} has format version {version}; this causalgp reads up to {VERSION}. Upgrade it."
            )
        groups = {}
        for name, each in json.loads(file.contents).items():
            arrays = {key: _get(file, _variable(name, key), **how) for key, how in each["arrays"].items()}
            groups[name] = Group(each["attributes"], arrays, version)
    return groups


def _get(file: Any, name: str, dtype: str, shape: list[int], starts: list[int] | None = None) -> np.ndarray:
    if 0 in shape:
        return np.empty(shape, dtype)
    stored = file.variables[name].data
    values = (stored if stored.dtype.kind == "f" else stored.view(">i8")[..., 0]).astype(dtype)
    if starts is None:
        return values.reshape(shape)
    matrix = np.zeros(shape, dtype)
    matrix[np.arange(shape[1]) >= np.array(starts)[:, None]] = values
    return matrix


def _first_version(whole: bytes, path: str | os.PathLike[str]) -> dict[str, Group]:
    import pyfive  # outside the `try`: a broken install is not a damaged file

    def group_of(node: Any) -> Group:
        if _text(node.attrs["format"]) != FORMAT:
            raise ValueError
        # NetCDF-4 keeps each dimension as a dataset too, in single precision; no stored array was.
        members = {key: node[key] for key in node}
        arrays = {
            key: np.array(each[...] if each.size else np.empty(each.shape), each.dtype)
            for key, each in members.items()
            if isinstance(each, pyfive.Dataset) and each.dtype != ">f4"
        }
        return Group(json.loads(_text(node.attrs["group" if "group" in node.attrs else "model"])), arrays, 1)

    try:
        with pyfive.File(io.BytesIO(whole)) as file:
            groups = {"": group_of(file)}
            subjects = [f"subject{i}" for i in range(len(groups[""].attributes.get("subjects", ())))]
            return groups | {name: group_of(file[name]) for name in subjects}
    except Exception as error:  # without a checksum, damage shows as any error in the parser
        raise damaged(path) from error


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def damaged(path: str | os.PathLike[str]) -> InputError:
    """The error for a file that can't be a whole model."""
    return InputError(
        f"{path} is not a causalgp model, or it is damaged. "
        "Name the model.nc that discover wrote, restore it from a copy, or fit again."
    )
