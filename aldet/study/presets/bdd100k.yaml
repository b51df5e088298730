# Schneegans et al. 2022: 30 batches of 512 images, the first batch and 29 cycles.
cycles: 29
acquire: {first: 512, batch: 512}
data: {name: BDD100K, classes: paper}
generate: {train: 0, val: 0}
split: {test: 10000, group: null}
model:
  backbone: resnet50
  weights: coco
  image_size: [1280, 720]
  strides: [4, 8, 16, 32]
  anchors: [[32], [64], [128], [256], [512]]
  channels: 256
  hidden: 1024
  roi_size: 7
  proposals: 1000
  dropout: 0.5
  precision: mixed
train:
  epochs: 10
  min_steps: 0
  batch: 20
  at_once: 10
  lr: 1.0e-5
  eps: 1.0e-16
  beta2: 0.999
  schedule: constant
  max_norm: null
  frozen: 2
  proposals: 2000
  rois: 512
