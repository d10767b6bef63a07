"""Normal intervals."""

Z95 = 1.959963984540054  # half the width of a central 95% interval, in standard deviations
