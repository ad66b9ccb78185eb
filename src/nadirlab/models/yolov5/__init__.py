"""Anchor-based YOLOv5, as released in versions 6.0 to 7.0."""
