# The study of cost on blood smears: budgets in boxes, and the same 500 steps at every size.
extends: bccd
utility: recommended
acquire: {unit: boxes, first: 50, batch: 100}
model: {precision: mixed}
train: {epochs: 1}
