"""Time-dependent causal models, found from series."""
