# The study of cost on driving images, with the default detector and its prior.
extends: bdd100k-small
utility: recommended
cycles: 3
acquire: {unit: boxes, first: 500, batch: 1000}
split: {test: 600, pool: 1200}
model: {detector: fewshot, image_size: [640, 352], prior_size: [640, 352]}
train: {epochs: 3, min_steps: 600}
evaluate: {difficulty: false}
