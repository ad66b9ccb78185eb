"""Scoring detections: one matcher behind every protocol."""
