# Train one model, or with `+experiment=NAME -m` a whole study. Run it again to finish it.
#   nadirlab train model=kcbst data=nwpu data.root=DIR budget=cpu
#   nadirlab train +experiment=ablation_kcbst -m data=nwpu data.root=DIR
#   nadirlab train +experiment=my_study.yaml -m
# Add `--cfg` to see every setting, the groups' included.
defaults:
  - _self_
  - data: nwpu
  - postprocess: nms
  - recipe: fast
  - model: yolov5
  - budget: full
  - logger: wandb
  - override hydra/launcher: joblib # or basic (one run at a time), or submitit_slurm

output: outputs/${study.name}-${data.name}-${budget.name}
seed: null # one or a list, as in seed=0,1,2; by default 0, or for a study the budget's seeds
variant: null # train only these of a study's variants, as in variant=baseline,cbam
protocol: ${data.protocol} # coco, voc, voc07 or dota
min_score: 0.001
minutes: null # fit each run's whole schedule into this time
dry_run: false # list the jobs, their state and the disk they need
changed_code: stop # what to do with runs made by other code: stop, reuse or retrain

study:
  name: ${model.name}
  variants: {} # name: [the modules that are on]
  postprocessors: {} # further ones to score each checkpoint under, at no cost in training
  reference: baseline
  metric: map50 # the one that verdicts rest on
  published: []

trainer: # passed to Lightning's Trainer; add others with a plus, as in +trainer.profiler=simple
  accelerator: auto
  devices: 1 # more train one run with DDP
  precision: auto # mixed bfloat16 where it is native; otherwise float16 on a GPU, float32 on a CPU
  max_epochs: ${recipe.epochs}
  max_steps: -1 # counted at full accumulation, so a recipe that ramps it up takes some more
  limit_train_batches: null
  check_val_every_n_epoch: ${budget.validate_every}
  gradient_clip_val: 10
  deterministic: warn
  enable_progress_bar: true

resources: # none of these is part of a run's identity
  threads: auto # one for each run of a study on CPUs, otherwise a share of the cores
  workers: auto # loader processes: none on a CPU, up to 12 for a GPU
  compile: false # torch.compile, which pays off in long GPU runs
  cache_gb: 32 # of decoded training pixels
  save_every_s: 60 # a resume point is saved at the first epoch's end after this time
