"""A cycle's model and batch -> metrics/cycles/CYCLE.json."""

from aldet.study.evaluate import evaluate
from stages.entry import run

run(evaluate)
