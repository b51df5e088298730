# One strategy and one seed. Every setting is in params.yaml; docs/pipeline.md has the map.
#
#   prepare -> first_batch -> annotate c00 -> train c00 -> score c01 -> select c01 -> annotate c01
#                                                 \-> evaluate c00                      -> ... report
stages:
  code:  # data/code/STAGE.json has the digest of each module that STAGE imports, and of no other
    cmd: python -m stages.code
    deps: [aldet, stages]
    outs: [data/code]

  check:
    cmd: python -m stages.check
    deps: [data/code/check.json]
    params:
      - params.yaml:
    outs: [data/checked.json]

  generate:
    cmd: python -m stages.generate
    deps: [data/code/generate.json, data/checked.json]
    params: [generate]
    outs: [data/generated]

  prepare:
    cmd: python -m stages.prepare
    deps:
      - data/code/prepare.json
      - data/checked.json
      - ${data.path}
    params: [data.labels, data.classes, split]
    outs: [data/manifest.json, data/images, data/labels]

  pretrained:
    # Here coco, imagenet and none are files too, so one dependency tracks any weights.
    wdir: weights
    cmd: cd .. && python -m stages.pretrained
    deps:
      - ../data/code/pretrained.json
      - ../data/checked.json
      - ${model.weights}
    params:
      - ../params.yaml: [model]
    outs: [../data/pretrained.safetensors]

  first_batch:
    cmd: python -m stages.first_batch
    deps: [data/code/first_batch.json, data/manifest.json, data/images, data/pretrained.safetensors]
    params: [utility, aggregation, selection, seed, acquire, model, score, evaluate, stop]
    outs: [data/design.json, data/scores/c00.json, data/offered/c00.json]

  annotate_first:
    cmd: python -m stages.annotate c00
    deps: [data/code/annotate.json, data/images/pool.json, data/labels/pool.npz, data/offered/c00.json]
    params: [acquire, stop.images]
    outs: [data/selected/c00.json, data/labelled/c00]

  train_first:
    foreach: {c00: none}
    do: &train
      cmd: python -m stages.train ${key}
      deps:
        - data/code/train.json
        - data/pretrained.safetensors
        - data/design.json  # what the strategy sets in the model; training never reads `utility`
        - data/labelled/${key}
      params: [seed, model, train]
      outs:
        - data/models/${key}

  evaluate_first:
    foreach: {c00: none}
    do: &evaluate
      cmd: python -m stages.evaluate ${key}
      deps:
        - data/code/evaluate.json
        - data/images/test.json
        - data/labels/test.npz
        - data/images/val.json
        - data/labels/val.npz
        - data/labelled/${key}
        - data/models/${key}
      params: [evaluate, stop.target_ap50]
      outs:
        - metrics/cycles/${key}.json
        - data/predictions/${key}.npz
        - data/stop/${key}.json

  score:  # no labels among its inputs but those paid for
    foreach: ${cycles}
    do:
      cmd: python -m stages.score ${key}
      deps:
        - data/code/score.json
        - data/images/pool.json
        - data/labelled/${item}
        - data/models/${item}
        - data/stop/${item}.json
      params: [utility, aggregation, seed, score, acquire, stop.images]
      outs:
        - data/scores/${key}.json

  select:
    foreach: ${cycles}
    do:
      cmd: python -m stages.select ${key}
      deps:
        - data/code/select.json
        - data/scores/${key}.json
      params: [selection, seed, acquire]
      outs:
        - data/offered/${key}.json

  annotate:  # the oracle: it charges the true cost
    foreach: ${cycles}
    do:
      cmd: python -m stages.annotate ${key}
      deps:
        - data/code/annotate.json
        - data/images/pool.json
        - data/labels/pool.npz
        - data/offered/${key}.json
        - data/selected/${item}.json
      params: [acquire, stop.images]
      outs:
        - data/selected/${key}.json
        - data/labelled/${key}

  train:
    foreach: ${cycles}
    do: *train

  evaluate:
    foreach: ${cycles}
    do: *evaluate

  conclude:
    cmd: python -m stages.conclude
    deps:
      - data/code/conclude.json
      - data/images
      - data/labels
      - data/scores
      - data/selected
      - data/models
      - data/predictions
      - metrics/cycles
    params: [utility, aggregation, seed, cycles, score, evaluate]
    outs: [data/final]

  report:
    cmd: python -m stages.report
    deps:
      - data/manifest.json
      - data/labels
      - data/pretrained.safetensors
      - data/scores
      - data/selected
      - data/models
      - data/stop
      - data/design.json
      - data/final
      - metrics/cycles
      - data/code/report.json
      - aldet  # all of it enters the run's fingerprint
    params:
      - params.yaml:
    metrics:
      - metrics/summary.json: {cache: false}
    outs:
      - metrics/run.json: {cache: false}
      - plots/curve.csv: {cache: false}
      - plots/errors.csv: {cache: false}
      - plots/slices.csv: {cache: false}
      - plots/histograms.csv: {cache: false}
      - plots/figures

plots:
  - AP50 by images:
      template: plots/templates/curve.json
      x: images
      y: {plots/curve.csv: ap50}
      x_label: Labelled images
      y_label: AP50
  - AP50 by boxes:
      template: plots/templates/curve.json
      x: boxes
      y: {plots/curve.csv: ap50}
      x_label: Labelled boxes
      y_label: AP50
  - Errors of the final model:
      template: plots/templates/bars.json
      x: fraction
      y: {plots/errors.csv: value}
      x_label: Share, or AP50 lost
  - Final AP50 by class and attribute:
      template: plots/templates/bars.json
      x: ap50
      y: {plots/slices.csv: value}
      x_label: AP50
  - What was selected (black marks are the pool):
      template: plots/templates/bars.json
      x: share
      y: {plots/histograms.csv: value}
      x_label: Share of the selected
