# No suppression: the best (box, class) pairs, for YOLOv10's one-to-one head.
name: topk
min_score: ${min_score}
max_detections: 3000 # in one window; a scene has no cap
