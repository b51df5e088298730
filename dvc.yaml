# One strategy and one seed. Every setting is in params.yaml; docs/pipeline.md has the map.
#
#   prepare -> first_batch -> annotate c00 -> train c00 -> score c01 -> select c01 -> annotate c01
#                                                 \-> evaluate c00                      -> ... report
#
# DVC deletes a stage's outputs before it runs the stage. So they lie in aldet-build/, and never
# among a user's files.
vars:
  - data: {linked: {}}  # none, unless params.yaml lists some

stages:
  code:  # code/STAGE.json has the digests of the code that STAGE reaches, and of no other
    cmd: python -m stages.code
    deps: [aldet, stages, plugins.py]
    params: [utility, aggregation, model.detector]
    outs: [aldet-build/code]

  check:
    cmd: python -m stages.check
    deps: [aldet-build/code/check.json]
    params:
      - params.yaml:
    outs:  # not cached, so that every copy of the study is checked
      - aldet-build/checked/settings.json: {cache: false}

  linked:  # DVC does not look inside a linked folder unless it is named
    foreach: ${data.linked}
    do:
      cmd: python -m stages.linked ${key}
      deps:
        - aldet-build/code/linked.json
        - aldet-build/checked/settings.json
        - ${data.path}/${item}
      outs:
        - aldet-build/checked/${key}.json

  generate:
    cmd: python -m stages.generate
    deps: [aldet-build/code/generate.json, aldet-build/checked/settings.json]
    params: [generate]
    outs: [aldet-build/generated]

  prepare:
    cmd: python -m stages.prepare
    deps:
      - aldet-build/code/prepare.json
      - aldet-build/checked
      - ${data.path}
    params: [data.labels, data.classes, split]
    outs: [aldet-build/manifest.json, aldet-build/images, aldet-build/labels]

  pretrained:
    # Here coco, imagenet and none are files too, so one dependency tracks any weights.
    wdir: weights
    cmd: cd .. && python -m stages.pretrained
    deps:
      - ../aldet-build/code/pretrained.json
      - ../aldet-build/checked/settings.json
      - ${model.weights}
    params:
      - ../params.yaml: [model]
    outs: [../aldet-build/pretrained.safetensors]

  first_batch:
    cmd: python -m stages.first_batch
    deps:
      - aldet-build/code/first_batch.json
      - aldet-build/manifest.json
      - aldet-build/images
      - aldet-build/pretrained.safetensors
    params: [utility, aggregation, selection, seed, acquire, model, score, evaluate, stop]
    outs:
      - aldet-build/design.json
      - aldet-build/scores/c00.json
      - aldet-build/scores/c00.npz
      - aldet-build/offered/c00.json

  annotate_first:
    cmd: python -m stages.annotate c00
    deps:
      - aldet-build/code/annotate.json
      - aldet-build/images/pool.json
      - aldet-build/labels/pool.npz
      - aldet-build/offered/c00.json
    params: [acquire, stop.images]
    outs: [aldet-build/selected/c00.json, aldet-build/labelled/c00]

  train_first:
    foreach: {c00: none}
    do: &train
      cmd: python -m stages.train ${key}
      deps:
        - aldet-build/code/train.json
        - aldet-build/pretrained.safetensors
        - aldet-build/design.json  # what the strategy sets in the model, in place of `utility`
        - aldet-build/labelled/${key}
        - aldet-build/images/pool.json  # for pseudo-labels
      params: [seed, model, train]
      outs:
        - aldet-build/models/${key}

  evaluate_first:
    foreach: {c00: none}
    do: &evaluate
      cmd: python -m stages.evaluate ${key}
      deps:
        - aldet-build/code/evaluate.json
        - aldet-build/images/test.json
        - aldet-build/labels/test.npz
        - aldet-build/images/val.json
        - aldet-build/labels/val.npz
        - aldet-build/labelled/${key}
        - aldet-build/models/${key}
      params: [evaluate, stop.target_ap50]
      outs:
        - metrics/cycles/${key}.json
        - aldet-build/predictions/${key}.npz
        - aldet-build/stop/${key}.json

  score:  # no labels among its inputs but those paid for
    foreach: ${cycles}
    do:
      cmd: python -m stages.score ${key}
      deps:
        - aldet-build/code/score.json
        - aldet-build/images/pool.json
        - aldet-build/labelled/${item}
        - aldet-build/models/${item}
        - aldet-build/stop/${item}.json
      params: [utility, aggregation, seed, score, acquire, stop.images]
      outs:
        - aldet-build/scores/${key}.json
        - aldet-build/scores/${key}.npz

  select:  # a selector may ask the model for a second look at its shortlist
    foreach: ${cycles}
    do:
      cmd: python -m stages.select ${key}
      deps:
        - aldet-build/code/select.json
        - aldet-build/scores/${key}.json
        - aldet-build/scores/${key}.npz
        - aldet-build/images/pool.json
        - aldet-build/labelled/${item}
        - aldet-build/models/${item}
      params: [utility, aggregation, selection, seed, score, acquire, stop.images]
      outs:
        - aldet-build/offered/${key}.json

  annotate:  # the oracle: it charges the true cost
    foreach: ${cycles}
    do:
      cmd: python -m stages.annotate ${key}
      deps:
        - aldet-build/code/annotate.json
        - aldet-build/images/pool.json
        - aldet-build/labels/pool.npz
        - aldet-build/offered/${key}.json
        - aldet-build/selected/${item}.json
      params: [acquire, stop.images]
      outs:
        - aldet-build/selected/${key}.json
        - aldet-build/labelled/${key}

  train:
    foreach: ${cycles}
    do: *train

  evaluate:
    foreach: ${cycles}
    do: *evaluate

  conclude:
    cmd: python -m stages.conclude
    deps:
      - aldet-build/code/conclude.json
      - aldet-build/images
      - aldet-build/labels
      - aldet-build/offered
      - aldet-build/selected
      - aldet-build/models
      - aldet-build/predictions
      - metrics/cycles
    params: [utility, aggregation, seed, cycles, score, evaluate]
    outs: [aldet-build/final]

  report:
    cmd: python -m stages.report
    deps:
      - aldet-build/manifest.json
      - aldet-build/labels
      - aldet-build/pretrained.safetensors
      - aldet-build/scores
      - aldet-build/offered
      - aldet-build/selected
      - aldet-build/models
      - aldet-build/stop
      - aldet-build/design.json
      - aldet-build/final
      - metrics/cycles
      - aldet-build/code/report.json
      - aldet-build/code/fingerprint.json
    params:
      - params.yaml:
    metrics:  # with `persist`, DVC deletes nothing here, where a user may keep files too
      - metrics/summary.json: {cache: false, persist: true}
    outs:
      - metrics/run.json: {cache: false, persist: true}
      - plots/curve.csv: {cache: false, persist: true}
      - plots/errors.csv: {cache: false, persist: true}
      - plots/slices.csv: {cache: false, persist: true}
      - plots/histograms.csv: {cache: false, persist: true}
      - plots/figures: {cache: false, persist: true}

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
