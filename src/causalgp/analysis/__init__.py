"""The answers that are read from a structural model: forecasts, responses, changes, decompositions."""
