# Your own images, with one Pascal VOC XML file each.
defaults:
  - _common
  - _self_

_target_: nadirlab.data.readers.voc.read
name: voc
protocol: voc
