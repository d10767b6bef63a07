"""Causal graphs: parsing, identification and intervention sets."""
