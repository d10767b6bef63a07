"""A fitted structural causal model, and the one way to run it forward under interventions."""
