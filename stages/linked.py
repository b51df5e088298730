"""A linked folder within the data -> its digest, in aldet-build/checked/NAME.json."""

from aldet.study.linked import linked
from stages.entry import run

run(linked, parse=str)
