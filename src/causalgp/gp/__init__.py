"""Gaussian-process numerics: arrays in, arrays out."""
