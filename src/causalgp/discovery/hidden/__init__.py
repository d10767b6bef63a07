"""Quick hidden causes and noisy sensors, which show only in the joint spectrum of all series."""
