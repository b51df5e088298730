"""A cycle's scores or values -> aldet-build/offered/CYCLE.json."""

from aldet.study.select import select
from stages.entry import run

run(select)
