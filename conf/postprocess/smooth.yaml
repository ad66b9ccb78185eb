# The K-Detector: adaptive K-Means, then smooth NMS. It inherits plain NMS's threshold, floor and
# candidates, so that an ablation measures the method alone.
defaults:
  - nms
  - _self_

name: smooth
clustered: 2500 # K-Means is fitted to this many of the best candidates
# k = min(k_init + ceil(step / k_period) + 1, k_max); k_max=1 switches the clustering off.
k_init: 1
k_max: 2
k_period: 50
