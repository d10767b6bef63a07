"""Graphs as other programs write them. Each format reads and writes an `Outline`."""
