import numpy as np

from causalgp.gp.selection.shortlist import Ranking


def test_constant_and_changing_effects_rank_first_whatever_their_units():
    rng = np.random.default_rng(0)
    columns, swing = rng.normal(size=(300, 1000)), np.cos(np.linspace(0, 6 * np.pi, 1000))
    residual = 0.2 * columns[5] + 0.4 * swing * columns[77] + rng.normal(size=1000)
    odds = Ranking(columns * 10 ** rng.uniform(-3, 3, (300, 1)), 1000).promise(np.ones(1000), residual)
    assert set(np.argsort(odds)[-2:]) == {5, 77}


def test_a_constant_effect_promises_its_gain_in_likelihood():
    x, noise = np.random.default_rng(1).normal(size=(2, 2000))
    y = 0.3 * x + noise
    gain = (y @ y - np.linalg.lstsq(x[:, None], y)[1][0]) / 2
    assert gain - 5 < Ranking([x], 2000).promise(np.ones(2000), y)[0] < gain
