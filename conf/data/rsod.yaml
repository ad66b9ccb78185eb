# RSOD, which has no official split.
defaults:
  - _common
  - _self_

_target_: nadirlab.data.readers.rsod.read
name: rsod
protocol: voc
