# @package _global_
defaults:
  - /model/_modules@model
  - _self_
  - override /postprocess: topk

model:
  name: yolov10
  family: yolov10
  scale: x
