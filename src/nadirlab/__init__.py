"""Ablation studies for object detection in aerial and satellite images."""
