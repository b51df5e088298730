# The study of cost on Pascal VOC. COCO has all its classes, so the prior is left out.
utility: recommended
cycles: 3
acquire: {unit: boxes, first: 100, batch: 100}
data: {name: Pascal VOC}
generate: {train: 0, val: 0}
split: {test: 1000, pool: 1500, val: 400, group: null}
model: {detector: fewshot, prior: null, image_size: [320, 240]}
train: {epochs: 3, min_steps: 400}
evaluate: {difficulty: false}
