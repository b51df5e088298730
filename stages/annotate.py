"""The offer and the pool's labels -> selected/CYCLE.json and labelled/CYCLE in aldet-build."""

from aldet.study.annotate import annotate
from stages.entry import run

run(annotate)
