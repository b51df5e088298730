"""The code that each stage reaches -> aldet-build/code/STAGE.json."""

from aldet.study.code import code
from stages.entry import run

run(code)
