# The paper's second experiment: bike, person and vehicle.
extends: bdd100k
data: {name: "BDD100K, three classes", classes: three}
