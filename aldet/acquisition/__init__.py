"""Utility, aggregation and selection, in NumPy alone."""
