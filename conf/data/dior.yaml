# DIOR: trained on trainval less a small held-out part, reported on test.
defaults:
  - shared/common@_here_
  - _self_

_target_: nadirlab.data.readers.dior.read
name: dior
protocol: voc
val_share: 0.05
