"""Ablation studies for object detection in aerial and satellite images."""

__version__ = "0.1.0"
