"""Effects of interventions, from observations and a graph."""
