# Your own data. The detector's recipe adds what depends on the data and the machine.
acquire: {near: 0.2}
generate: {train: 0, val: 0}
split: {shuffle: true}
model: {backbone: resnet18, weights: imagenet, channels: 64, hidden: 256, roi_size: 5}
train:
  epochs: 8
  batch: 2
  lr: 0.004
  frozen: 5
  rois: 96
  augment: {probability: 0.0}
