# @package _global_
# Table 1 of the K-CBST paper: four trainings a seed, each scored under both post-processors.
defaults:
  - /postprocess@study.postprocessors.kdetector: smooth
  - override /data: dior
  - override /model: yolov5
  - override /recipe: paper
  - _self_

study:
  name: ablation_kcbst
  variants:
    baseline: []
    st: [swin]
    cbam: [cbam]
    cbst: [swin, cbam]
  published:
    - source: K-CBST YOLO, Remote Sensing 2024, 16(16), 2885, Table 1
      dataset: dior
      setup: {scale: s, recipe: paper, budget: full, epochs: 200}
      scores:
        baseline: {precision: 0.648, recall: 0.554, map50: 0.648, map50_95: 0.400}
        st: {precision: 0.730, recall: 0.617, map50: 0.664, map50_95: 0.401}
        cbam: {precision: 0.718, recall: 0.608, map50: 0.632, map50_95: 0.371}
        cbst: {precision: 0.752, recall: 0.629, map50: 0.660, map50_95: 0.423}
        kdetector: {precision: 0.702, recall: 0.643, map50: 0.685, map50_95: 0.398}
        st+kdetector: {precision: 0.743, recall: 0.656, map50: 0.660, map50_95: 0.410}
        cbam+kdetector: {precision: 0.714, recall: 0.639, map50: 0.631, map50_95: 0.373}
        cbst+kdetector: {precision: 0.754, recall: 0.662, map50: 0.683, map50_95: 0.418}
