"""Active learning for object detection."""

__version__ = "0.3.0"
