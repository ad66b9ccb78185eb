"""YOLOv10 (Wang et al., 2024): two heads in training, one without NMS afterwards."""
