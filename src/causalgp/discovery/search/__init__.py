"""The search over all equations together: hidden parts, the same-time order, and directions."""
