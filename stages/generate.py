"""The generate settings -> street scenes in data/generated."""

from aldet.study.generate import generate
from stages.entry import run

run(generate)
