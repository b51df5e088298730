"""The protocol of a detector, and one package for each family that follows it."""
