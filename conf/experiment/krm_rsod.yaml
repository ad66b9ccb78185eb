# @package _global_
defaults:
  - override /data: rsod
  - override /model: krm
  - override /recipe: paper
