"""The priors of the surrogates' hyperparameters, each with its reason. All are log-normal.

A `Part` gives the median and the sd of the logarithm.
"""

import numpy as np

from causalgp.gp.additive.variances import Part

# A mechanism that is learned from trials. Inputs run from 0 to 1. Variances are shares of one scale, which
# has Jeffreys' prior and is integrated out.

# The median is multiplied by the root of the number of inputs, so that two settings are as alike in any
# dimension (Hvarfner, Hellsten and Nardi, 2024).
LENGTH_SCALE = Part(0.35, 1.0)
# For a lever of names. It is narrower, since a few names that do alike say little of the untried ones.
NAME_SCALE = Part(0.35, 0.5)
# The squared distance between two names, or between a value and none: that of half a range.
MISMATCH = 0.25
# The level is all but unknown. A flat prior would cost digits that noise-free data need.
LEVEL = 4.0
KERNEL_PARTS = {
    # Squared exponential. Formulas are this smooth, and data can show it.
    "smooth": Part(0.3, 2.0),
    # Matérn 5/2, the usual choice for measured responses.
    "rough": Part(0.5, 2.5),
    # A curve for each lever. Main effects tend to outweigh interactions.
    "additive": Part(0.3, 2.0),
    # Intermediates times a surface: a stage's yield multiplies what came in.
    "product": Part(0.1, 3.0),
    # A line in the intermediates: a stage adds to what came in.
    "linear": Part(0.5, 3.0),
}
# What those leave unexplained: from a formula's none to as much as the signal. The least keeps the kernel
# matrix positive definite.
NOISE = Part(3e-3, 4.0, least=1e-11)
# The odds that this is detail of the function, such as ripples or a kink, and not noise. Only results at
# nearly the same setting can tell, so until then each gets half.
DETAIL_ODDS = Part(1.0, 2.0)
# The detail has an exponential kernel, which is rough at every scale, and this reach.
DETAIL_SCALE = 0.03
# Half the prior is on no warp. The others share the rest, and bend at these shares of the results' range.
WARP_WIDTHS = np.geomspace(1e-5, 0.3, 10)
# Differences matter most among good results, so on that side a bend must be at least this wide.
GENTLE_WIDTH = 0.05

# The residual GP, which lets trials overrule observations. Variances are in units of the outcome's.

# As shares of a lever's range: ripples that a few trials can just resolve, and a bend across the range.
RESIDUAL_SCALES = (0.07, 0.5)
# Trials may show the prior to be too sure of itself, but never too unsure.
PRIOR_INFLATION = Part(1.0, 0.8, least=1.0)
# The graph is believed that a lever is idle, until trials plainly disagree.
IDLE_LEVER = Part(1e-4, 4.0)
# Among the observations the prior is trusted in the same way.
AMONG_DATA = Part(2e-4, 3.5)
# Away from them: short and long curves of each lever, then of each set's surface. They were chosen on the
# benchmarks of Aglietti and others (2020). The parts with a kinship rise and fall together.
LEVER_AWAY = (Part(0.08, 1.3, kinship=1.2), Part(0.06, 1.0, kinship=1.0))
SET_AWAY = (Part(0.03, 1.0, kinship=1.2), Part(0.03, 1.3))
# A fit to few rows smooths ripples away. Times the short surface's median, this restores 3/4 of them.
SMOOTHED_AWAY = 25
# As a share of one unit's variance. It is wide, since a trial may be one unit or the mean of many.
TRIAL_NOISE = Part(0.08, 2.0, least=1e-7)
# Above one unit's variance the prior falls off this fast, so that results which contradict the prior are
# taken as its error, and not written off as noise.
EXCESS_NOISE = Part(1.0, 0.4)
