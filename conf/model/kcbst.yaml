# @package _global_
# K-CBST YOLO: Remote Sensing 2024, 16(16), 2885.
defaults:
  - /model/yolov5
  - _self_
  - override /postprocess: smooth

model:
  name: kcbst
  modules:
    swin: {enabled: true}
    cbam: {enabled: true}
