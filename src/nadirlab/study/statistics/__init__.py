"""Tests over seeds and over images, on plain arrays."""
