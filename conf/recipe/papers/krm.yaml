# Table 1 of the YOLO-KRM paper; what it leaves out is YOLOv10's default.
epochs: 100
image_size: ${either:${data.window},640}
batch_size: 4
accumulate_to: 64
lr: 0.01
momentum: 0.937
weight_decay: 0.0005
schedule: linear
close_mosaic: 0.1
augment: {mosaic: 1, focus: 0, crop: 1, scale: 0.5, translate: 0.1, hsv: [0.015, 0.7, 0.4], flip: 0.5, quarter_turns: false, min_visible: 0.1}
