# Score anyone's detections against a dataset's labels.
#   nadirlab score detections=detections.csv data=nwpu data.root=DIR split=test protocol=coco
# Detections on the tiles that `nadirlab audit export=yolo` writes are merged into whole scenes.
defaults:
  - data: ???
  - _self_

detections: ??? # a detections.csv, COCO results as .json, or DOTA Task 2 files (folder or .zip)
split: test # the dataset's own list; `report` is what a study's table calls test
protocol: ${data.protocol} # coco, voc, voc07 or dota
first_category: null # 0 or 1: the first class's category_id in COCO results; null works it out
name: null # the detector's name in a report; null takes the file's
output: outputs/score # metrics.json goes here
