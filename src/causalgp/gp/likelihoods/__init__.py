"""How a target scatters round its regression, and the weights that make that look Gaussian."""
