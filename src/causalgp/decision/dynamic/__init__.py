"""Studies of a system that changes over time, with a discovered model as their prior."""
