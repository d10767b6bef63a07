"""Simulated systems with a known truth, to try the library on."""
