"""The offered images and the pool's labels -> data/selected/CYCLE.json, data/labelled/CYCLE."""

from aldet.study.annotate import annotate
from stages.entry import run

run(annotate)
