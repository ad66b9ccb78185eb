# @package _global_
defaults:
  - override /data: dior
  - override /model: kcbst
  - override /recipe: paper
