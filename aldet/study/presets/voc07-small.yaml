# The comparison of Choi et al. at a size for two CPU cores: the light SSD on a frozen DINOv2.
utility: gmm
cycles: 2
acquire: {first: 300, batch: 200}
data: {name: Pascal VOC}
generate: {train: 0, val: 0}
split: {test: 1000, pool: 1500, val: 400, group: null}
model:
  detector: ssd
  backbone: dinov2
  weights: hub
  image_size: [320, 320]
  strides: [16, 32]
  anchors: [[48], [120], [220, 320]]
  channels: 128
  dropout: 0.0
train:
  epochs: 1
  min_steps: 400
  batch: 8
  optimiser: adamw
  lr: 0.001
  warmup: 30
  frozen: 5
  augment: {probability: 0.0}
evaluate: {metric: voc07, difficulty: false}
