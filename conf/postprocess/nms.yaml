# Plain NMS within each class.
name: nms
min_score: ${min_score}
max_detections: 3000 # in one window; a scene has no cap
iou: 0.5
candidates: 30000 # the best (box, class) pairs that take part
