"""The fit of one equation, linear or nonlinear, given the causes that it may have."""
