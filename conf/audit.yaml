# Check a dataset: counts by class and split, object sizes, a contact sheet and every problem.
#   nadirlab audit data=rsod data.root=DIR
# It exits 0 whenever the dataset could be read, and says which faults would stop training.
defaults:
  - data: ???
  - _self_

output: outputs/audit # audit.json, classes.png, sizes.png and samples.jpg go here
export: null # yolo also writes the splits that training uses to OUTPUT/yolo, tiled by data.window
