# Your own data. The detector's recipe adds what depends on the data and the machine.
utility: recommended
acquire: {near: 0.2}
generate: {train: 0, val: 0}
split: {shuffle: true}
model: {detector: fewshot}
