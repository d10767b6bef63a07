"""The nonlinear time-dependent model: eq. 3 of Huang, Zhang and Schölkopf (2015)."""
