"""Defaults that the command line shows without importing the rest."""

NEAR = 0.2  # docs/results.md shows what it catches
MIN_CONFIDENCE = 0.5  # of a pre-label
