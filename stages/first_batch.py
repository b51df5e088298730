"""The pool -> aldet-build/offered/c00.json."""

from aldet.study.first_batch import first_batch
from stages.entry import run

run(first_batch)
