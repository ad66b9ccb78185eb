# NWPU VHR-10, which has no official split.
defaults:
  - shared/common@_here_
  - _self_

_target_: nadirlab.data.readers.nwpu.read
name: nwpu
protocol: voc
negatives: true # use the 150 images without objects too
download: false # fetch it into root if it is not there (CC BY-NC 4.0)
