"""A cycle's scores -> aldet-build/offered/CYCLE.json."""

from aldet.study.select import select
from stages.entry import run

run(select)
