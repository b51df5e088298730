"""The previous model and the rest of the pool -> aldet-build/scores/CYCLE.json and .npz."""

from aldet.study.score import score
from stages.entry import run

run(score)
