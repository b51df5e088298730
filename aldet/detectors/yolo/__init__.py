"""Ultralytics YOLO, an optional extra."""
