# @package _global_
# Nano models: a study takes hours on two cores.
budget: {name: cpu, seeds: 3, validate_every: 5, run_gb: 4}
model: {scale: "n"}
recipe: {epochs: 30, image_size: 416, batch_size: 8, accumulate_to: 0}
