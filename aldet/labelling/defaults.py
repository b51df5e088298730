"""Defaults that the command line shows without importing the rest."""

NEAR = 0.15  # docs/labelling.md says how this was chosen
MIN_CONFIDENCE = 0.5  # of a pre-label
