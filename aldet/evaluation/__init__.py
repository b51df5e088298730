"""AP, TIDE errors, slices and attribute histograms."""
