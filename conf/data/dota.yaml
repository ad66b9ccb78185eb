# DOTA: trained on train less a small held-out part, reported on val.
defaults:
  - shared/common@_here_
  - _self_

_target_: nadirlab.data.readers.dota.read
name: dota
protocol: dota
val_share: 0.05
window: 1024
overlap: 200
labels: null # the label folder in each split, such as labelTxt-v1.5; null takes the oldest
