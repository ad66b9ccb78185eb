# Every module, switched off, at its default place. Both detectors have these places.
weights: null # start from a checkpoint, official weights or a Hugging Face name
modules:
  swin: {enabled: false, _target_: nadirlab.models.blocks.SwinPair, at: [p5.units]}
  cbam: {enabled: false, _target_: nadirlab.models.blocks.CBAM, at: [p5.after]}
  kan: {enabled: false, _target_: nadirlab.models.blocks.KANConv, at: [p2.unit_conv1, p2.unit_conv2]}
  rfa: {enabled: false, _target_: nadirlab.models.blocks.RFAConv, at: [p3.unit_conv2]}
  mlca: {enabled: false, _target_: nadirlab.models.blocks.MLCA, at: [top_down4.unit_after, top_down3.unit_after]}
  se: {enabled: false, _target_: nadirlab.models.blocks.SE, at: [p5.after]}
  eca: {enabled: false, _target_: nadirlab.models.blocks.ECA, at: [p5.after]}
  coordinate: {enabled: false, _target_: nadirlab.models.blocks.CoordinateAttention, at: [p5.after]}
