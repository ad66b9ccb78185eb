# @package _global_
# YOLO-KRM: Algorithms 2025, 18(9), 537.
defaults:
  - /model/yolov10
  - _self_

model:
  name: krm
  modules:
    kan: {enabled: true}
    rfa: {enabled: true}
    mlca: {enabled: true}
