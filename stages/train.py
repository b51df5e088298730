"""The images labelled so far -> data/models/CYCLE."""

from aldet.study.train import train
from stages.entry import run

run(train)
