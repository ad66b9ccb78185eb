# Rebuild a study's tables and report from its run folders, finished or not.
#   nadirlab report study=outputs/ablation_kcbst-nwpu-cpu split=val
study: ???              # the `output` folder of `nadirlab train`
output: outputs/report
split: test             # val shows no test score anywhere
reference: null         # the variant that the others are compared with; by default the study's own
metric: null            # map50, map50_95, precision or recall; by default the study's own
# Other detectors' rows, from the metrics.json of `nadirlab score` or its folder:
#   outside=scored/yolo11n    'outside=[scored/a,scored/b]'
outside: []
