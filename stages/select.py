"""A cycle's scores -> data/selected/CYCLE.json."""

from aldet.study.select import select
from stages.entry import run

run(select)
