# The comparison of Schneegans et al. at a size for two CPU cores: a frozen ResNet-18.
cycles: 2
acquire: {first: 100, batch: 100}
data: {name: BDD100K subset, classes: official}
generate: {train: 0, val: 0}
split: {test: 500, pool: 900, val: 300, group: null}
model:
  backbone: resnet18
  weights: imagenet
  image_size: [640, 360]
  anchors: [[10, 20], [44, 100]]
  channels: 64
  hidden: 256
  roi_size: 5
  proposals: 150
train:
  epochs: 6
  min_steps: 1000
  batch: 2
  lr: 0.003
  frozen: 5
  proposals: 300
  rois: 96
  augment: {probability: 0.0}
evaluate: {skip_classes: [train]}
