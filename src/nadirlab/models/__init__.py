"""The detectors, the modules that fill their slots, and their files."""
