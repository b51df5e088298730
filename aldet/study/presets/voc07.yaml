# Choi et al. 2021 on VOC07: SSD300 on VGG-16, from 2,000 to 4,000 images.
utility: gmm
cycles: 2
acquire: {first: 2000, batch: 1000}
data: {name: VOC07, labels: [VOC2007]}
generate: {train: 0, val: 0}
split: {test: 4952, trainval: true, draw_test: false, group: null}
model:
  detector: ssd
  backbone: vgg16
  weights: imagenet
  image_size: [300, 300]
  anchors: [[30], [60], [111], [162], [213], [264, 315]]
  dropout: 0.0
  precision: mixed
train:
  epochs: 1
  min_steps: 120000
  batch: 32
  optimiser: sgd
  lr: 0.001
  schedule: constant
  max_norm: 100.0  # in place of the paper's restart after an exploding loss
  warmup: 1000
  drops: [0.666667, 0.833333]
  augment: {probability: 0.0, ssd: true}
score: {samples: 25}
evaluate: {metric: voc07}
