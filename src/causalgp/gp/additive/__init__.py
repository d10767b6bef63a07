"""GP regression on independent rows, as a sum of curves and interactions that are held at knots."""
