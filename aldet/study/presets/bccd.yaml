# Blood smears (Shenggan/BCCD_Dataset): real data that runs in minutes.
cycles: 4
acquire: {first: 8, batch: 12}
data: {name: BCCD}
generate: {train: 0, val: 0}
split: {group: null}
model:
  backbone: resnet18
  weights: imagenet
  image_size: [320, 240]
  anchors: [[20, 32], [52, 90]]
  proposals: 100
  dropout: 0.25
train:
  batch: 2
  frozen: 5
  proposals: 150
  rois: 64
  augment: {probability: 0.0}
