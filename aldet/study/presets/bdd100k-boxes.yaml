# The study of cost on driving images: budgets in boxes, and the same 2,000 steps at every size.
extends: bdd100k-small
utility: recommended
cycles: 4
acquire: {unit: boxes, first: 2400, batch: 2400}
split: {test: 1000, pool: 3025, val: 1000}
model: {dropout: 0.0, precision: mixed}
train: {epochs: 1}
