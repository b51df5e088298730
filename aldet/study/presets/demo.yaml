# Every setting of the study. Edit it and run `dvc repro`, or try one change with
# `dvc exp run -S utility=eiou`. `aldet preset NAME` writes it anew.

utility: bald  # `aldet strategies` lists them, with the paper's codes
aggregation: auto  # mean, max, sum, p95 or p99; auto is the utility's own, as a rule mean
selection: top_k
seed: 0  # of the first batch, training, dropout masks and ties

# Each acquisition cycle and the one before it. c00 trains on the first batch.
cycles: {c01: c00, c02: c01, c03: c02, c04: c03}

acquire:
  unit: images  # of the two budgets below: images, boxes or money
  first: 16  # for the first batch
  first_by: random  # or model: the pretrained model scores the pool by `utility`
  batch: 32  # added in each cycle
  price_image: 0.0  # with money, what an image costs
  price_box: 0.0  # and what each of its boxes adds
  near: null  # a number skips copies and puts lookalikes last, as `aldet select --near` does

stop:
  target_ap50: null  # end once AP50 on the validation split reaches this fraction
  images: null  # end once this many are labelled

data:
  name: generated streets  # shown in figures
  path: aldet-build/generated  # the folder that holds the images and labels
  labels: null  # the label file or folder within it, or a list; null finds the only one
  classes: data  # those the data has; for BDD100K also paper (13), official (10) or three
  linked: {}  # folders within the path that are symbolic links, for DVC to watch

generate:  # the street scenes drawn into aldet-build/generated
  train: 600
  val: 150
  seed: 0

split:
  test: 200  # the last training frames; data with its own test split gives at most this many
  pool: null  # use at most this many images; null for all
  val: null  # likewise
  trainval: false  # true adds the data's validation images to the pool, as on VOC
  test_on: test  # or val, where the test labels are not public, as on COCO
  draw_test: true  # false refuses data that has no test split of its own
  skip_empty: false  # true leaves images without a box out of the pool
  shuffle: false  # true draws the test images at random, in place of the last
  group: auto  # keeps clips and copies in one split; also video, folder, an attribute, or null
  seed: 0  # of these draws

model:
  detector: faster_rcnn  # or ssd. For the others, use `aldet preset NAME --detector`
  backbone: tiny  # or resnet18, 34 or 50, dinov2, any timm model; for SSD also vgg16
  weights: none  # none, imagenet, coco, a file's name in weights/, or an absolute path
  image_size: [256, 144]  # images are scaled to fit this width and height; SSD stretches them
  strides: [8, 16]  # of the feature pyramid's levels
  anchors: [[16, 26], [42, 68]]  # sizes for each level; one more list adds a coarser level
  channels: 48  # of the pyramid and the RPN, or of a light SSD's maps
  hidden: 192  # of Faster R-CNN's box head
  roi_size: 4  # RoIAlign's bins a side
  proposals: 50  # regions that the box head classifies in each image
  dropout: 0.125  # in the RPN and box head, or SSD's added layers; for every strategy
  head: plain  # of SSD: plain, gmm or eff. A strategy that needs a mixture sets it itself
  components: 4  # K of a mixture head
  members: 1  # models trained in each cycle; the ensemble strategy makes it 3 if it is 1
  loss_module: false  # predict each image's loss; the llal strategy turns it on
  precision: float32  # or mixed: bfloat16 maps and layers, where the hardware has them

train:  # each cycle starts again from model.weights
  epochs: 10
  min_steps: 500  # small sets get more epochs, to reach this
  batch: 4
  at_once: null  # most images in one pass, to save memory; their gradients add up to the batch's
  processes: 1  # more share training, scoring and evaluation under torchrun, with a GPU each
  optimiser: ranger  # or sgd, with momentum 0.9 and weight decay 0.0005
  lr: 0.007
  eps: 1.0e-12  # Ranger's epsilon; a large one shrinks every step
  beta2: 0.99  # Ranger's second-moment decay; its warm-up lasts about 2 / (1 - beta2) steps
  schedule: cosine  # or constant
  max_norm: 1.0  # of the gradient, so that one bad batch cannot undo a short training; or null
  warmup: 0  # steps over which the rate rises, as their fourth power
  drops: []  # shares of the steps after which the rate falls to a tenth
  class_loss: type1  # of a mixture head; or type2
  frozen: 0  # backbone stages that are not trained, from 0 to all 5
  proposals: 100  # regions proposed in each image
  rois: 48  # of those, how many train the box head
  augment:
    probability: 0.5  # of each change; at 0 a wholly frozen backbone's features are stored
    brightness: 0.2  # largest relative change
    contrast: 0.2  # likewise
    noise: 0.03  # largest standard deviation, as a share of white
    ssd: false  # also SSD's colour distortion, expansion, crop and mirror

score:
  samples: 10  # dropout samples of each image
  min_cluster_size: 1  # objects with fewer detections over all samples are dropped

evaluate:
  split: test  # use val while you tune
  metric: coco  # or voc07, the 11-point AP
  skip_classes: []  # left out of AP and errors, such as a class with a handful of boxes
  difficulty: true  # rates each pool image for a figure, which takes a pass of the last model
