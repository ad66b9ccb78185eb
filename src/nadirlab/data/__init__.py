"""Datasets: readers, splits, windows and augmentation."""
