"""Running a trained detector over scenes, and reading and writing what it finds."""
