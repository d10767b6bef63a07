"""The kinds of block: groups of features with a prior and a grid of hyperparameters."""
