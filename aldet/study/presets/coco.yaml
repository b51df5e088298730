# From 5,000 to 7,000 images of train2014, tested on val2017.
extends: voc07
acquire: {first: 5000}
data:
  name: COCO
  labels: [annotations/instances_train2014.json, annotations/instances_val2017.json]
split: {test: 5000, trainval: false, test_on: val, skip_empty: true}
model: {anchors: [[21], [45], [99], [153], [207], [261, 315]]}
evaluate: {metric: coco}
