# @package _global_
defaults:
  - /model/_modules@model
  - _self_

model:
  name: yolov5
  family: yolov5
  scale: s
