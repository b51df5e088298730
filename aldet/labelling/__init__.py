"""A real labelling round: from a folder of images to a batch for a labelling tool."""
