"""Faster R-CNN with dropout, and the evidence it gives."""
