# CSV and Weights & Biases.
name: wandb
project: nadirlab
entity: null
mode: auto # online if you are logged in, otherwise offline
log_model: false # upload best.ckpt as an artifact
