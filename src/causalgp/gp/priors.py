"""The priors of a regression on time series, each with its reason.

Series are in standard units. A regressor's *unit* is the size of coefficient at which its surprises would
be as large as the target's own. Odds are natural logarithms.
"""

from math import log

import numpy as np

from causalgp.gp.linalg import log_sum


def _log_student(grid: np.ndarray, median: float, width: float) -> np.ndarray:
    """Student's t with 4 degrees of freedom on the logarithm: the data overrule it at little cost."""
    prior = -2.5 * np.log1p((np.log(grid / median) / width) ** 2 / 4)
    return prior - log_sum(prior)


# Links. The chance that one series acts on another is 1 / series at first, which expects about one
# cause a series and so corrects for multiplicity (Scott and Berger, 2010). It is then learned.
LAG_DECAY = 1.5  # a lag's chance falls with this power: the total is finite, and long delays stay possible
FURTHER_TERM = log(0.35)  # a link that is there often has more than one lag
SPREAD_RESPONSE = log(0.15)  # of each shape against lag 1: together they are about as likely
CYCLE = -2.0  # a cycle is a hidden cause, and about as likely as a measured one among a handful of series
CHANGE_RESPONSE = 0.0  # an effect of changes, against lag 1: levels and rates are often mixed up

SLAB_SD = 0.6  # of a constant coefficient: stable systems have them under one unit
# A yes/no series or a count has no such ratio. These let a unit of a cause multiply its odds by 10,
# or its rate by 2, at little cost (after Gelman and others, 2008).
LINK_UNITS = {"bernoulli": 4.0, "poisson": 1.0}
LEVEL_SD = 3.0  # the intercept: series are centred, so this is flat in effect
# An absent link is one too weak to tell from none: within this many standard errors of zero.
SPIKE_SD = 1.5

# Misfit. Either the model suits a system, and an equation is seldom flawed, or it doesn't and most are.
FLAWED_SYSTEM, FLAWED_EQUATIONS = 0.3, (0.01, 0.9)
# The rows of a flawed equation count in full up to about this many, then by their square root. That puts the
# weakest link that can be listed among 1,000 to 3,000 rows at about 1% of the unexplained variance.
TRUSTED_ROWS = 300

# Change over time.
VARYING = -0.4  # of a coefficient, if present: a little less likely than constant
CYCLE_VARYING = -1.5  # clocks and calendars keep most cycles steady
RAMP = -1.0  # against a jump: switches and new rules act at once
KERNELS = ("squared-exponential", "matern-3/2", "oscillating")  # equally likely
AMPLITUDES = 2.0 ** np.arange(-7, 6.1, 0.5)  # a curve's standard deviation, in its regressor's unit
SCALES = 0.5 * 2.0 ** (-np.arange(22) / 2)  # length scales as shares of the record; the index is the *rung*
SHORTEST = 6  # grid steps; a quicker coefficient can't be told from noise
SHORTEST_LEVEL = 12  # a quicker confounder term would compete with a series' own lags
# By kernel, rung and amplitude: flat down to a tenth of the record, and centred on a swing through zero.
CURVE_GRID = (
    np.zeros((len(KERNELS), 1, 1))
    - 0.25 * np.maximum(np.arange(len(SCALES)) - 5, 0)[:, None]
    + _log_student(AMPLITUDES, 0.25, 0.8)
)
CURVE_GRID -= log_sum(CURVE_GRID)
NEGLIGIBLE = -1e9  # the log weight of a cell that is ruled out. With -inf, a table of them gives NaN
ALIKE = 0.8  # the share of curves whose hyperparameters resemble the others'

# Nonlinear components, by their number of inputs and whether they drift. Each added way to be wrong halves
# or quarters the odds, and a line pays STRAIGHT so that a term is as likely here as in the linear model.
COMPONENT_ODDS = {(1, False): -1.5, (2, False): -3.0, (1, True): -3.0, (2, True): -4.0}
STRAIGHT = -0.3
COMPONENT_SIZES = 2.0 ** np.arange(-11, 2.1, 0.5)  # a component's standard deviation


def component_size_prior(innovation: float) -> np.ndarray:
    """Over `COMPONENT_SIZES`: centred on a third of what the target's last value doesn't predict."""
    return _log_student(COMPONENT_SIZES, 0.3 * innovation, 0.866)
