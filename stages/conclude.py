"""The last model -> aldet-build/final: each pool image's difficulty, and example pictures."""

from aldet.study.conclude import conclude
from stages.entry import run

run(conclude)
