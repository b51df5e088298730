# From 1,000 to 10,000 images. For the other budgets, set acquire.batch to 3000 or 9000.
extends: voc07
cycles: 9
acquire: {first: 1000}
stop: {images: 10000}
data: {name: VOC07+12, labels: [VOC2007, VOC2012]}
train: {epochs: 300, min_steps: 0, drops: [0.8]}
