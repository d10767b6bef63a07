"""The design of experiments: which settings are legal, and which to try or recommend."""
