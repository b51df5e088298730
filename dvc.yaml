# One strategy and one seed. Every setting is in params.yaml; docs/pipeline.md has the map.
#
#   prepare -> first_batch -> train c00 -> score c01 -> select c01 -> train c01 -> ... -> report
#                                \-> evaluate c00                        \-> evaluate c01
#
# Each stage lists the code it imports, and tests/test_dependencies.py keeps the lists true.
stages:
  check:
    cmd: python -m stages.check
    deps:
      - stages/check.py
      - stages/entry.py
      - aldet/acquisition
      - aldet/datasets
      - aldet/records
      - aldet/study/check.py
      - aldet/study/folder.py
      - aldet/study/settings.py
    params:
      - params.yaml:
    outs: [data/checked.json]

  generate:
    cmd: python -m stages.generate
    deps:
      - data/checked.json
      - stages/entry.py
      - stages/generate.py
      - aldet/datasets/streets
      - aldet/records
      - aldet/study/folder.py
      - aldet/study/generate.py
      - aldet/study/settings.py
    params: [generate]
    outs: [data/generated]

  prepare:
    cmd: python -m stages.prepare
    deps:
      - data/checked.json
      - ${data.path}
      - stages/entry.py
      - stages/prepare.py
      - aldet/datasets
      - aldet/records
      - aldet/study/folder.py
      - aldet/study/prepare.py
      - aldet/study/settings.py
    params: [data.labels, data.classes, split]
    outs: [data/manifest.json, data/labels]

  pretrained:
    # Here coco, imagenet and none are files too, so one dependency tracks any weights.
    wdir: weights
    cmd: cd .. && python -m stages.pretrained
    deps:
      - ../data/checked.json
      - ${model.weights}
      - ../stages/entry.py
      - ../stages/pretrained.py
      - ../aldet/datasets/pixels.py
      - ../aldet/detectors
      - ../aldet/records
      - ../aldet/study/folder.py
      - ../aldet/study/pretrained.py
      - ../aldet/study/settings.py
    params:
      - ../params.yaml: [model]
    outs: [../data/pretrained.safetensors]

  first_batch:
    cmd: python -m stages.first_batch
    deps:
      - data/manifest.json
      - data/pretrained.safetensors
      - stages/entry.py
      - stages/first_batch.py
      - aldet/acquisition
      - aldet/datasets/pixels.py
      - aldet/detectors
      - aldet/records
      - aldet/study/first_batch.py
      - aldet/study/folder.py
      - aldet/study/score.py
      - aldet/study/select.py
      - aldet/study/settings.py
    params: [utility, aggregation, selection, seed, acquire, model, score, evaluate, stop]
    outs: [data/design.json, data/scores/c00.json, data/selected/c00.json]

  train_first:
    foreach: {c00: none}
    do: &train
      cmd: python -m stages.train ${key}
      deps:
        - data/manifest.json
        - data/labels/pool.npz
        - data/pretrained.safetensors
        - data/design.json  # what the strategy sets in the model; training never reads `utility`
        - data/selected/${key}.json
        - stages/entry.py
        - stages/train.py
        - aldet/datasets/pixels.py
        - aldet/detectors
        - aldet/records
        - aldet/study/folder.py
        - aldet/study/settings.py
        - aldet/study/train.py
        - aldet/training
      params: [seed, model, train]
      outs:
        - data/models/${key}

  evaluate_first:
    foreach: {c00: none}
    do: &evaluate
      cmd: python -m stages.evaluate ${key}
      deps:
        - data/manifest.json
        - data/labels
        - data/selected/${key}.json
        - data/models/${key}
        - stages/entry.py
        - stages/evaluate.py
        - aldet/datasets/pixels.py
        - aldet/detectors
        - aldet/evaluation
        - aldet/records
        - aldet/study/evaluate.py
        - aldet/study/folder.py
        - aldet/study/settings.py
      params: [evaluate, stop]
      outs:
        - metrics/cycles/${key}.json
        - data/predictions/${key}.npz
        - data/stop/${key}.json

  score:  # no labels among its inputs
    foreach: ${cycles}
    do:
      cmd: python -m stages.score ${key}
      deps:
        - data/manifest.json
        - data/selected/${item}.json
        - data/models/${item}
        - data/stop/${item}.json
        - stages/entry.py
        - stages/score.py
        - aldet/acquisition
        - aldet/datasets/pixels.py
        - aldet/detectors
        - aldet/records
        - aldet/study/folder.py
        - aldet/study/score.py
        - aldet/study/settings.py
      params: [utility, aggregation, seed, score, acquire.batch, stop.images]
      outs:
        - data/scores/${key}.json

  select:
    foreach: ${cycles}
    do:
      cmd: python -m stages.select ${key}
      deps:
        - data/selected/${item}.json
        - data/scores/${key}.json
        - stages/entry.py
        - stages/select.py
        - aldet/acquisition
        - aldet/records
        - aldet/study/folder.py
        - aldet/study/select.py
        - aldet/study/settings.py
      params: [selection, seed, acquire.batch, stop.images]
      outs:
        - data/selected/${key}.json

  train:
    foreach: ${cycles}
    do: *train

  evaluate:
    foreach: ${cycles}
    do: *evaluate

  conclude:
    cmd: python -m stages.conclude
    deps:
      - data/manifest.json
      - data/labels
      - data/scores
      - data/selected
      - data/models
      - data/predictions
      - metrics/cycles
      - stages/conclude.py
      - stages/entry.py
      - aldet/acquisition
      - aldet/datasets/pixels.py
      - aldet/detectors
      - aldet/evaluation
      - aldet/records
      - aldet/study/conclude.py
      - aldet/study/evaluate.py
      - aldet/study/examples.py
      - aldet/study/folder.py
      - aldet/study/score.py
      - aldet/study/settings.py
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
      - stages/entry.py
      - stages/report.py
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
