# @package _global_
# Table 4 of the YOLO-KRM paper; data=rsod gives its other half.
defaults:
  - override /data: nwpu
  - override /model: yolov10
  - override /recipe: paper
  - _self_

study:
  name: ablation_krm
  variants:
    baseline: []
    kan: [kan]
    kan+rfa: [kan, rfa]
    kan+rfa+mlca: [kan, rfa, mlca]
  published:
    - source: YOLO-KRM, Algorithms 2025, 18(9), 537, Table 4
      dataset: nwpu
      setup: {scale: x, recipe: paper, budget: full, epochs: 100, image_size: 640}
      scores:
        baseline: {precision: 0.8992, recall: 0.8953, map50: 0.9484, map50_95: 0.7177}
        kan: {precision: 0.9063, recall: 0.8963, map50: 0.9576, map50_95: 0.7216}
        kan+rfa: {precision: 0.9152, recall: 0.9137, map50: 0.9719, map50_95: 0.7591}
        kan+rfa+mlca: {precision: 0.9299, recall: 0.9434, map50: 0.9759, map50_95: 0.7700}
    - source: YOLO-KRM, Algorithms 2025, 18(9), 537, Table 4
      dataset: rsod
      setup: {scale: x, recipe: paper, budget: full, epochs: 100, image_size: 640}
      scores:
        baseline: {precision: 0.9237, recall: 0.9213, map50: 0.9591, map50_95: 0.7595}
        kan: {precision: 0.9444, recall: 0.9339, map50: 0.9699, map50_95: 0.7754}
        kan+rfa: {precision: 0.9519, recall: 0.9442, map50: 0.9735, map50_95: 0.7977}
        kan+rfa+mlca: {precision: 0.9548, recall: 0.9450, map50: 0.9768, map50_95: 0.8007}
