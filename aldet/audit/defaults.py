"""Defaults that the command line shows without importing the rest."""

FOLDS = 2
REVIEWED = 100  # images that get a picture and a task
