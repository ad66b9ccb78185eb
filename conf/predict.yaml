# Detect objects in an image, a folder with its subfolders, or a scene of any size.
#   nadirlab predict checkpoint=best.ckpt source=scene.tif
# Writes detections.csv, detections.json (COCO results) and pictures/. For georeferenced scenes it
# adds detections.geojson and detections.gpkg.
defaults:
  # null keeps the checkpoint's. To change a setting, name both: postprocess=nms postprocess.iou=0.6
  - postprocess: null
  - _self_

checkpoint: ??? # a best.ckpt, or an exported .onnx or .xml
source: ???
min_score: 0.25 # for maps and pictures; to compute mAP from the results, use 0.001
# Resamples on the way in: the scene's metres a pixel divided by the training data's. With null,
# an image of about the training images' size is taken as they were, and a larger one at scale=1.
scale: null
overlap: null # scene pixels shared by neighbouring windows; null follows the checkpoint
bands: null # red, green and blue counted from 1, as in bands=[3,2,1]; null takes the first three
# The values that become black and white, as in stretch=[0,4095], or a pair for each band. With
# null, 8-bit data is taken as it is, and deeper data gets one stretch for the whole scene.
stretch: null
pictures: true
batch_size: 8 # windows
device: auto # cpu, cuda, cuda:1, mps
trust: false # true builds a checkpoint that names code outside nadirlab, and so runs that code
output: outputs/predict
