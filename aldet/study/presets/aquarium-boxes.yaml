# The study of cost on Roboflow's Aquarium set, whose data.yaml lists no test split.
extends: voc-boxes
acquire: {first: 150, batch: 150}
data: {name: Aquarium}
split: {test_on: val, group: auto}
model: {image_size: [336, 448]}
train: {epochs: 6}
