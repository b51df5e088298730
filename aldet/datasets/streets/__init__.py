"""Generated street scenes in BDD100K's format, so that the demo needs no download."""
