"""Defaults that the command line shows without importing the rest."""

NEAR = 0.2  # docs/results.md shows what it catches
MIN_CONFIDENCE = 0.5  # of a pre-label
FPS = 1.0  # frames that are sampled from each second of a video
MIN_GAP = 1.5  # seconds from a known frame: at that rate, the one before it and the one after
