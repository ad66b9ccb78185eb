# @package _global_
# Minutes. At 256 px the deepest map is 8 × 8, so Swin's windows of 7 really shift.
budget: {name: demo, seeds: 3, validate_every: 2, run_gb: 2}
model: {scale: "n"}
data: {limit: 240}
recipe: {epochs: 6, image_size: 256, batch_size: 8, accumulate_to: 0}
