"""Effects of interventions, and the choice of experiments."""
