# RSOD, which has no official split.
defaults:
  - shared/common@_here_
  - _self_

_target_: nadirlab.data.readers.rsod.read
name: rsod
protocol: voc
