# @package _global_
# The recipe's own size and length.
budget:
  name: full
  seeds: 5 # of a study
  validate_every: 1 # epochs
  run_gb: 20 # memory to allow for each run that shares a machine's CPUs
