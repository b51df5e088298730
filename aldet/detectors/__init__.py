"""The two detectors, and the evidence that they give."""
