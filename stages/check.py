"""params.yaml -> aldet-build/checked/settings.json, or a message that says what to correct."""

from aldet.study.check import check
from stages.entry import run

run(check)
