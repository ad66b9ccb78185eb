# Score a checkpoint on whole scenes, and draw its curves, confusions and worst images.
#   nadirlab evaluate checkpoint=best.ckpt data=nwpu data.root=DIR split=test
# On DOTA's unlabelled test split it writes Task2.zip instead of scores.
defaults:
  - data: ???
  # null keeps the checkpoint's. To change a setting, name both: postprocess=nms postprocess.iou=0.6
  - postprocess: null
  - _self_

checkpoint: ???
split: test # the dataset's own list; `report` is what a study's table calls test
protocol: ${data.protocol} # coco, voc, voc07 or dota
min_score: null # null keeps the checkpoint's score floor
data:
  window: checkpoint # or a side in pixels, or null to take each image whole
  overlap: checkpoint
batch_size: 8 # windows
device: auto # cpu, cuda, cuda:1, mps
trust: false # true builds a checkpoint that names code outside nadirlab, and so runs that code
output: outputs/evaluate # metrics.json, detections.csv and the pictures go here
