# Your own images, with one Pascal VOC XML file each.
defaults:
  - shared/common@_here_
  - _self_

_target_: nadirlab.data.readers.voc.read
name: voc
protocol: voc
