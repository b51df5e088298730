"""The generate settings -> street scenes in aldet-build/generated."""

from aldet.study.generate import generate
from stages.entry import run

run(generate)
