import numpy as np
import pandas as pd
import pytest

import causalgp as cg


def test_a_paired_contrast_sees_a_change_that_differences_between_people_hide():
    rng, parts = np.random.default_rng(0), []
    for person, weight in zip("abcde", [0.5, 1.0, 1.5, 2.0, 2.5]):
        for visit, extra in {"before": 0.0, "after": 0.25}.items():
            x, noise = rng.normal(size=(2, 150))
            y = (weight + extra) * np.roll(x, 1) + 0.3 * noise
            parts.append(
                pd.DataFrame({"run": person + visit, "person": person, "visit": visit, "x": x, "y": y})
            )
    group = cg.discover(pd.concat(parts), lags=1, group="run", order=["x", "y"], n_jobs=1)
    edge = "cause == 'x' and effect == 'y' and lag == 1"
    apart, paired = (group.contrast("visit", each).query(edge).iloc[0] for each in (None, "person"))
    assert not apart.differs and paired.differs
    assert paired.lower < 0.25 < paired.upper < paired.lower + 0.2
    with pytest.raises(cg.InputError, match="5 records with one label"):
        group.contrast("visit", paired="visit")
