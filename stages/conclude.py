"""The last model -> data/final: each pool image's difficulty, and example pictures."""

from aldet.study.conclude import conclude
from stages.entry import run

run(conclude)
