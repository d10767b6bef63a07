"""Tests, error rates and intervals that several parts share."""
