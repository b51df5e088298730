"""The images labelled so far -> aldet-build/models/CYCLE."""

from aldet.study.train import train
from stages.entry import run

run(train)
