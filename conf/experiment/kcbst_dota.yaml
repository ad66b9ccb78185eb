# @package _global_
defaults:
  - override /data: dota
  - override /model: kcbst
  - override /recipe: paper
