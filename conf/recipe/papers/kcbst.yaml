# Section 4.2 of the K-CBST paper; what it leaves out is YOLOv5's default.
epochs: 200
image_size: ${either:${data.window},800}
batch_size: 16
accumulate_to: 64
lr: 0.001
momentum: 0.6
weight_decay: 0.001
schedule: cosine
close_mosaic: 0
augment: {mosaic: 0, focus: 0, crop: 1, scale: 0, translate: 0, hsv: [0, 0, 0], flip: 0.5, quarter_turns: false, min_visible: 0.1}
