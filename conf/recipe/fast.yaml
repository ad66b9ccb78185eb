# Our best settings, for both detectors.
name: fast
epochs: 100
image_size: ${either:${data.window},640} # the network's input; windows keep their resolution
batch_size: 8 # over all devices
accumulate_to: 0 # sum gradients until a step has seen this many images
optimizer: muon # muon, adamw or sgd
lr: ${if:${model.weights},0.001,0.01} # the higher rate would wash out pretrained kernels
momentum: 0.9 # Adam's first beta
weight_decay: 0.05
schedule: linear # or cosine
final_lr: 0.01 # as a share of lr
warmup_epochs: 1
warmup_batches: 0 # the longer of the two counts, up to a quarter of the run
ema_decay: 0.999
ema_ramp: 2000 # steps
norm_momentum: 0.03 # of the batch norms' running statistics
gains: {box: 1, class: 1, object: 1, dfl: 1} # factors on the detector's own loss gains
keep: best # on validation data; or last
close_mosaic: 0.08 # the share of the run, at its end, without mosaics
balance: 0.5 # draw windows with rare classes more often: 0 (no) to 1 (in inverse proportion)
augment:
  mosaic: 1.0
  focus: 1.0 # the share of mosaics that show an object of each window, rather than its corner
  crop: 0.6 # until the mosaics close, the share of image_size that a sample spans; 256 px at least
  scale: 0.3
  translate: 0.1
  hsv: [0.015, 0.4, 0.3]
  flip: 0.5
  quarter_turns: true
  min_visible: 0.3
transforms: {} # albumentations' image-only ones, as in +recipe.transforms.GaussNoise.p=0.2
