# @package _global_
defaults:
  - override /data: nwpu
  - override /model: krm
  - override /recipe: paper
