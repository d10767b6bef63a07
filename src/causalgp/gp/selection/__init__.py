"""Which blocks a regression has, and how probable each is."""
