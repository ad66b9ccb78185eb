# Your own images with YOLO text labels. root may also be the dataset's YAML file.
defaults:
  - shared/common@_here_
  - _self_

_target_: nadirlab.data.readers.yolo.read
name: yolo
protocol: coco
backgrounds: true # an image without a label file has no objects; false leaves it out
