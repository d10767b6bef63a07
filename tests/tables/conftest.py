import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def save(tmp_path):
    """Write text to a file and give its path."""

    def write(text, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def noise():
    """Unrelated simulated series over an index, or over so many rows."""

    def make(index, columns="xy", seed=0):
        index = pd.RangeIndex(index) if isinstance(index, int) else index
        values = np.random.default_rng(seed).normal(size=(len(index), len(columns)))
        return pd.DataFrame(values, index, list(columns))

    return make
