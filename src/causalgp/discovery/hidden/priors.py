"""What is believed of hidden causes and noisy sensors beforehand. A cost is negative log prior odds.

Every parameter also owes an Occam factor that grows with the rows. Units are the spread of what each
series' lags leave of it.
"""

TERM_COST = 0.5  # of one more lag of a link
LAG_COST = 1.5  # times the log of the lag, as in the equations
# Beyond the usual log(series + 1). A real hidden cause is never quite one AR(1) series, and what the model
# misses of it would pass for weak links.
LINK_COST = 3.0
# A slow sampling gives a link lags 0 and 1 of one sign and a like size, so the second owes less than
# its Occam factor. Without this refund, a series with many effects passes for a hidden cause.
SAME_SIGN = 2.5
# Of a hidden cause. One that reaches three series has as many parameters as the edges between them, so
# the data must favour it clearly.
HIDDEN_COST = 18.0
FURTHER_HIDDEN_COST = 10.0  # there is seldom just one, and a slow sampling makes two of one
LOADING_COST = -0.5  # it probably reaches most series
SMOOTHING_COST = 4.0  # of one filter that has smoothed all series
SENSORS_COST = 4.0  # of having any noisy sensor
SENSOR_COST = -2.0  # of each: where one reading is noisy, most are
# Of a link in an equation where a hidden cause explained it away. The correction is linear, so a hidden cause
# that comes in bursts leaves traces, which a robust fit takes for weak links.
OVERRULING = 10.0
# Sensor noise gives spread responses some gain of their own. Where it explains a link away, which they can't,
# only a greater gain counts against it.
SPREAD_ALLOWANCE = 10.0

WEIGHT_PRECISION = 1.0  # of edges, loadings and persistence
VARIANCE_PRECISION = 0.1  # only keeps apart two noises that the data can't
LEAST_NOISE = 1e-3
PERSISTENCE = (-0.5, 0.97)  # a slower hidden cause is a trend
MOST_GROWTH = 1.01  # a step; a random walk's estimate may be just past 1

# As a multiple of what chance gives. Past it no system fits, and hidden parts would only patch it.
MOST_MISFIT = 1.35
PLAUSIBLE = 3.0  # a system that is worse than the best by less log odds can't be ruled out
# Log odds that settle a link beside a hidden cause. Wald's test holds the other links fixed, and there
# several can give way together.
SURE_BESIDE_HIDDEN = 10.0
