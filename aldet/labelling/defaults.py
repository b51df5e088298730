"""Defaults that the command line shows without importing the rest."""

NEAR = 0.2  # docs/results.md shows what it catches
HOLD_OUT = 0.15  # the share of a batch that is drawn at random, to judge the models on
FPS = 1.0  # frames that are sampled from each second of a video
MIN_GAP = 1.5  # seconds from a known frame: at that rate, the one before it and the one after
