# Seeded, aerial-looking scenes for demos and tests. Nothing to download.
defaults:
  - shared/common@_here_
  - _self_

_target_: nadirlab.data.readers.generated.read
name: generated
protocol: coco
root: null
size: 256 # of a scene; objects are 12 to 48 px whatever it is
train: 400
val: 60
test: 120
seed: 0
