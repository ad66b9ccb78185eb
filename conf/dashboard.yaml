# Build a study's saved workspace in W&B, from runs that have been uploaded.
# It needs `wandb login` and the `dashboards` extra.
#   nadirlab dashboard study=outputs/ablation_kcbst-nwpu-cpu
study: ???                 # the `output` folder of `nadirlab train`
project: nadirlab          # the W&B project that the runs were logged to
entity: null               # its team or user; by default your own
output: outputs/dashboard  # the workspace's address is kept here
