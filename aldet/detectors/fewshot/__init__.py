"""The default detector: a small head on a frozen DINOv2, helped by a COCO detector."""
