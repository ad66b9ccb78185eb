"""Files of detections, one format a module."""
