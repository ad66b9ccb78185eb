# @package _global_
# Seconds a run, on a tiny subset: a check that everything works, not a result.
budget: {name: smoke, seeds: 3, validate_every: 100, run_gb: 2}
model: {scale: "n"}
data: {limit: 96}
# Batch norms at their usual pace would trail far behind the weights.
recipe: {epochs: 6, image_size: 128, batch_size: 8, accumulate_to: 0, norm_momentum: 0.2}
