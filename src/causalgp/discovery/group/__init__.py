"""Many subjects: a fit for each, and one graph for the group."""
