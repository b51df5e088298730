"""The raw data -> data/manifest.json, which has no labels, and data/labels."""

from aldet.study.prepare import prepare
from stages.entry import run

run(prepare)
