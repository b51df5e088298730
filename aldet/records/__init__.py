"""The frozen types that the parts exchange. Nothing here imports torch."""
