# Your own images with COCO JSON labels. root may also be one JSON file.
defaults:
  - shared/common@_here_
  - _self_

_target_: nadirlab.data.readers.coco.read
name: coco
protocol: coco
