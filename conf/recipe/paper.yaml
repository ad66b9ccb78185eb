# The hyperparameters of the model's paper. recipe/fast.yaml explains the keys.
defaults:
  - papers@_here_: ${model}
  - _self_

name: paper
optimizer: adamw
final_lr: 0.01
warmup_epochs: 3
warmup_batches: 100
ema_decay: 0.9999
ema_ramp: 2000
norm_momentum: 0.03
gains: {box: 1, class: 1, object: 1, dfl: 1}
keep: best
balance: 0
transforms: {}
