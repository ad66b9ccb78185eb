# Write a model for ONNX Runtime or OpenVINO, which predict and evaluate take as checkpoint=.
#   nadirlab export checkpoint=best.ckpt format=onnx
#   nadirlab export checkpoint=best.ckpt format=openvino int8=true data=nwpu data.root=DIR
defaults:
  - data: null # with data, the change in mAP is measured
  - _self_

checkpoint: ???
format: onnx # writes model.onnx; openvino writes model.xml and model.bin
int8: false # true quantises an OpenVINO model, and writes model_int8.xml and model_int8.bin
calibration: 300 # windows of the training split that INT8 is calibrated on
split: report # where mAP is measured; `report` is what a study's table calls test
protocol: null # coco, voc, voc07 or dota; null takes the dataset's
trust: false # true builds a checkpoint that names code outside nadirlab, and so runs that code
output: outputs/export
