"""Faster R-CNN with dropout, as in Schneegans et al. 2022."""
